package testenv

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"testing"
)

// Deletions is the setting that lets a [Registry] delete manifests.
const Deletions = "REGISTRY_STORAGE_DELETE_ENABLED=true"

// Registry is a real OCI registry on loopback.
type Registry struct {
	Host string // 127.0.0.1:PORT
	server
	settings []string
}

// StartRegistry runs docker-registry until the test ends, or calls [Missing].
// settings are its REGISTRY_* variables.
func StartRegistry(t testing.TB, settings ...string) *Registry {
	t.Helper()
	Program(t, "docker-registry")
	r, err := NewRegistry(settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Stop)
	return r
}

// NewRegistry runs a registry until Stop.
func NewRegistry(settings ...string) (*Registry, error) {
	r := &Registry{settings: settings}
	return r, startServer(&r.server, "registry", func() error {
		r.Host = "127.0.0.1:" + freePorts(1)[0]
		config := fmt.Appendf(nil, `
version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: %q}}
http: {addr: %q}
`, r.path("data"), r.Host)
		if err := os.WriteFile(r.path("config.yml"), config, 0o600); err != nil {
			return err
		}
		return r.serve()
	})
}

func (r *Registry) serve() error {
	cmd := r.command("docker-registry", "serve", "config.yml")
	cmd.Env = append(cmd.Env, r.settings...)
	return r.run(cmd, func(context.Context) error {
		resp, err := http.Get("http://" + r.Host + "/v2/")
		if err == nil {
			resp.Body.Close()
		}
		return err
	})
}

// URL returns the location of a repository.
func (r *Registry) URL(repository string) string { return "oci+http://" + r.Host + "/" + repository }

// CollectGarbage has the registry remove all that no tag leads to.
func (r *Registry) CollectGarbage() error {
	_, err := output(r.command("docker-registry", "garbage-collect", "--delete-untagged", "config.yml"))
	return err
}
