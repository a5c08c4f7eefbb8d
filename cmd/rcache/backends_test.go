package main

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	"rcache/internal/testenv"
)

// BenchmarkBackends pushes to each kind of store and installs from it: one file, and the Go toolchain.
func BenchmarkBackends(b *testing.B) {
	dir := b.TempDir()
	env := testenv.Home(b, dir)
	shell := func(script string, more ...string) *exec.Cmd {
		cmd := exec.CommandContext(b.Context(), "sh", "-ec", script)
		cmd.Dir, cmd.Env = dir, slices.Concat(env, more)
		return cmd
	}
	run := func(b *testing.B, script string, more ...string) time.Duration {
		start := time.Now()
		if out, err := shell(script, more...).CombinedOutput(); err != nil {
			b.Fatalf("%s: %v\n%s", script, err, out)
		}
		return time.Since(start)
	}
	run(b, `rcache key create; mkdir tiny; cp -rL "$(go env GOROOT)" large`)
	s3 := func(start func(testing.TB) *testenv.S3Server) func(*testing.B) (string, string, []string) {
		return func(b *testing.B) (string, string, []string) {
			return "s3://" + testenv.Bucket, "s3://" + testenv.Bucket, start(b).Env()
		}
	}
	for _, backend := range []struct {
		name  string
		start func(*testing.B) (pushTo, installFrom string, env []string)
	}{
		{"Folder", func(*testing.B) (string, string, []string) { return "cache", "cache", nil }},
		{"Serve", func(b *testing.B) (string, string, []string) {
			var url string
			server := shell("mkdir -p served; exec rcache serve --listen 0 --cache served")
			out := testenv.Must(server.StdoutPipe())
			if err := server.Start(); err != nil {
				b.Fatal(err)
			}
			testenv.Must(fmt.Fscan(out, &url))
			return "served", url, nil
		}},
		{"MinIO", s3(testenv.StartMinIO)},
		{"SeaweedFS", s3(testenv.StartSeaweedFS)},
		{"Garage", s3(testenv.StartGarage)},
		{"Registry", func(b *testing.B) (string, string, []string) {
			url := testenv.StartRegistry(b, testenv.Deletions).URL("cache")
			return url, url, nil
		}},
	} {
		b.Run(backend.name, func(b *testing.B) {
			pushTo, installFrom, env := backend.start(b)
			for _, tree := range []string{"tiny", "large"} {
				b.Run(tree, func(b *testing.B) {
					var pushes, installs []time.Duration
					for b.Loop() {
						// New content, or a store could skip the upload.
						pkg := fmt.Sprintf("%s%d@1", tree, len(pushes))
						run(b, "rm -rf root; date +%N >"+tree+"/stamp")
						pushes = append(pushes, run(b, "rcache push --prefix "+tree+" --cache "+pushTo+" "+pkg, env...))
						installs = append(installs, run(b, "rcache install --root root --cache "+installFrom+" "+pkg, env...))
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(slices.Min(pushes).Seconds(), "best-push-s")
					b.ReportMetric(slices.Min(installs).Seconds(), "best-install-s")
				})
			}
		})
	}
}
