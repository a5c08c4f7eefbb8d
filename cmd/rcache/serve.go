package main

import (
	"github.com/spf13/cobra"

	"rcache/internal/serve"
	"rcache/internal/workspace"
)

func newServeCommand(g *globals) *cobra.Command {
	var o serve.Settings
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve a cache and a source mirror over HTTP",
		Long: `Serve --cache and --mirror for reading, at one URL that clients give to either
flag. With neither, it serves the first configured cache. The same URL has a page
for searching the packages, and /metrics has figures for Prometheus.

It listens on this machine alone unless --listen says otherwise, prints its URL,
and runs until it is interrupted. It asks for no password.`,
		Example: `  rcache serve --cache s3://bucket/cache
  rcache serve --cache /srv/cache --mirror /srv/mirror --listen 0.0.0.0:8443 --tls-cert site.crt --tls-key site.key
  rcache serve --cache /scratch/cache --upstream-cache oci://registry.example.org/hpc/cache`,
		Args: cobra.NoArgs,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, _ []string) error {
			type listening struct {
				URL string `json:"url"`
			}
			return serve.Run(cmd.Context(), w, o, func(url string) error {
				return printLines(cmd, g, func(l listening) string { return l.URL }, listening{url})
			})
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Listen, "listen", "127.0.0.1:8080",
		"`HOST:PORT` to listen on, or a port on this machine; port 0 takes a free one")
	flags.StringVar(&o.TLSCert, "tls-cert", "", "serve HTTPS with the certificates in this PEM `FILE`")
	flags.StringVar(&o.TLSKey, "tls-key", "", "the certificate's private key, a PEM `FILE`")
	flags.StringVar(&o.UpstreamCache, "upstream-cache", "", "take what the cache lacks from this `URL`, and keep it")
	flags.StringVar(&o.UpstreamMirror, "upstream-mirror", "", "take what the mirror lacks from this `URL`, and keep it")
	flags.BoolVar(&o.UpstreamSources, "upstream-sources", false,
		"take what the mirror lacks from the URLs in the recipes, and keep it")
	flags.BoolVar(&o.Private, "private", false,
		"serve packages with restricted readers, and let the home's own cache be served to other machines")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}
