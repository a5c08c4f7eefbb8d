package main

import (
	"flag"
	"fmt"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"

	"rcache/internal/testenv"
)

func init() {
	scriptCommands["proxy"] = scriptCommand("VAR...", startProxy)
	scriptCommands["requests"] = scriptCommand("VAR", printRequests)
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

func printRequests(ts *testscript.TestScript, args []string) {
	running, ok := proxies.Load(ts.Getenv(args[0]))
	if !ok {
		ts.Fatalf("$%s names no proxy", args[0])
	}
	out := ts.Stdout() // asked for first, so that no requests means empty output
	for _, request := range running.(*testenv.Proxy).TakeRequests() {
		fmt.Fprintln(out, request)
	}
}
