package main

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"rcache/internal/install/tree"
	"rcache/internal/testenv"
)

// A backend is a server that rcache can push to and install from.
type backend struct {
	name  string
	url   string // of a place that is empty at first; more places lie below it
	empty string // frees the room of all that is below url/laps, if that is possible
}

// open gives a comparison an empty work folder, and an empty server of each kind that the machine has.
func (b *bench) open(ctx context.Context) error {
	if err := tree.RemoveTree(b.work()); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(b.work(), "cache"), 0o777); err != nil {
		return err
	}
	b.backends = nil
	if has(b.s3) && has("mc") && b.wants("S3") {
		server, err := testenv.NewS3(b.s3)
		if err != nil {
			return err
		}
		b.stops = append(b.stops, server.Stop)
		alias := testenv.Must(url.Parse(server.Endpoint))
		alias.User = url.UserPassword(server.AccessKey, server.SecretKey)
		b.env = append(b.env, server.Env()...)
		b.env = append(b.env,
			"BUCKET="+testenv.Bucket, "MC_HOST_bench="+alias.String(), "MC_CONFIG_DIR="+filepath.Join(b.work(), "mc"))
		const empty = `mc rm --recursive --force "bench/$BUCKET/laps" || true`
		b.backends = append(b.backends, backend{"S3", "s3://" + testenv.Bucket, empty})
	}
	if has("docker-registry") && b.wants("OCI") {
		registry, err := testenv.NewRegistry(testenv.Deletions)
		if err != nil {
			return err
		}
		b.stops = append(b.stops, registry.Stop)
		b.backends = append(b.backends, backend{name: "OCI", url: registry.URL("bench")})
	}
	return b.serve(ctx)
}

// close stops the servers of a comparison.
func (b *bench) close() {
	for _, stop := range slices.Backward(b.stops) {
		stop()
	}
	b.stops = nil
}

// serve offers $WORK/cache at $SERVED.
func (b *bench) serve(ctx context.Context) error {
	server := exec.CommandContext(ctx, b.rcache, "serve", "--listen", "0", "--cache", filepath.Join(b.work(), "cache"))
	server.Env = slices.Concat(os.Environ(), b.env)
	out, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return err
	}
	b.stops = append(b.stops, func() { _, _ = server.Process.Kill(), server.Wait() })
	var served string
	if _, err := fmt.Fscan(out, &served); err != nil {
		return fmt.Errorf("rcache serve: %w", err)
	}
	b.env = append(b.env, "SERVED="+served)
	return nil
}

func has(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}
