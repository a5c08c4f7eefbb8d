package main

import (
	"flag"
	"fmt"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/rogpeppe/go-internal/testscript"

	"rcache/internal/testenv"
)

func init() {
	scriptCommands["proxy"] = scriptCommand("VAR...", startProxy)
	scriptCommands["requests"] = scriptCommand("VAR", printRequests)
	scriptCommands["sent"] = scriptCommand("VAR LEAST MOST", checkSent)
}

// proxies holds each running proxy by its URL.
var proxies sync.Map

func startProxy(ts *testscript.TestScript, args []string) {
	var faults testenv.Faults
	flags := flag.NewFlagSet("proxy", flag.ContinueOnError)
	flags.DurationVar(&faults.Delay, "delay", 0, "")
	flags.Float64Var(&faults.Resets, "resets", 0, "")
	flags.Float64Var(&faults.Unavailable, "unavailable", 0, "")
	flags.Float64Var(&faults.LostReplies, "lost-replies", 0, "")
	flags.Float64Var(&faults.ShortReads, "short-reads", 0, "")
	ts.Check(flags.Parse(args[1:]))
	if running, ok := proxies.Load(ts.Getenv(args[0])); ok {
		running.(*testenv.Proxy).Set(faults)
		return
	}
	proxy := testenv.NewProxy(ts.Getenv(args[0]), faults)
	proxies.Store(proxy.URL, proxy)
	ts.Defer(func() {
		proxies.Delete(proxy.URL)
		proxy.Stop()
	})
	ts.Setenv(args[0], proxy.URL)
}

func proxyOf(ts *testscript.TestScript, variable string) *testenv.Proxy {
	running, ok := proxies.Load(ts.Getenv(variable))
	if !ok {
		ts.Fatalf("$%s names no proxy", variable)
	}
	return running.(*testenv.Proxy)
}

func checkSent(ts *testscript.TestScript, args []string) {
	least, err := humanize.ParseBytes(args[1])
	ts.Check(err)
	most, err := humanize.ParseBytes(args[2])
	ts.Check(err)
	if sent := uint64(proxyOf(ts, args[0]).TakeSent()); sent < least || sent > most {
		ts.Fatalf("the proxy has sent %d bytes", sent)
	}
}

func printRequests(ts *testscript.TestScript, args []string) {
	out := ts.Stdout() // asked for first, so that no requests means empty output
	for _, request := range proxyOf(ts, args[0]).TakeRequests() {
		fmt.Fprintln(out, request)
	}
}
