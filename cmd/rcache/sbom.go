package main

import (
	"bytes"
	"errors"

	json "github.com/go-json-experiment/json/v1"
	"github.com/spf13/cobra"

	"rcache/internal/disk"
	"rcache/internal/sbom"
	"rcache/internal/workspace"
)

const installedUsage = "read the install tree, not the caches; with no spec, all of it"

func newSBOMCommand(g *globals) *cobra.Command {
	var options sbom.Options
	var format, output string
	cmd := &cobra.Command{
		Use:   "sbom [SPEC...]",
		Short: "Write a bill of materials, as SPDX or CycloneDX",
		Long: `List the newest entry for each spec, the environment's lock or installed packages,
and all that they need to run, with licences, checksums, sources and patches.
The facts come from verified entries; no recipe is read.

The document is SPDX 2.3 or CycloneDX 1.6, in JSON. With SOURCE_DATE_EPOCH set, the
same packages give the same bytes.`,
		Example: `  rcache sbom --cache s3://bucket/cache rocminfo > rocminfo.spdx.json
  rcache sbom -e ./env --format cyclonedx -o env.cdx.json
  rcache sbom --installed --root /opt/sw`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			if err := sbom.Format(format).Check(); err != nil {
				return err
			}
			bill, err := sbom.Gather(cmd.Context(), w, args, options)
			if err != nil {
				return err
			}
			bill.Version = version()
			document, err := bill.Encode(sbom.Format(format))
			if err != nil {
				return err
			}
			if output != "" && output != "-" {
				return disk.WriteFile(output, []byte(indented(document)+"\n"))
			}
			return printLines(cmd, g, indented, document)
		}),
	}
	cmd.Flags().StringVar(&format, "format", string(sbom.SPDX), "`FORMAT` of the document: spdx or cyclonedx")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to `FILE`; - is standard output")
	cmd.Flags().BoolVar(&options.Installed, "installed", false, installedUsage)
	cmd.Flags().BoolVar(&options.BuildDeps, "build-deps", false, "also list compilers and other build tools")
	return cmd
}

func newProvenanceCommand(g *globals) *cobra.Command {
	var installed bool
	cmd := &cobra.Command{
		Use:   "provenance [SPEC...]",
		Short: "Show how entries were built",
		Long: `Verify and print the in-toto statement of the newest entry for each spec, or of the
environment's roots. Its SLSA provenance names the sources, patches, recipe files
and dependencies by digest, and the CI job that built the entry.`,
		Example: `  rcache provenance --cache s3://bucket/cache rocminfo
  rcache provenance --installed --json > tree.intoto.jsonl`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			statements, err := sbom.Provenance(cmd.Context(), w, args, installed)
			var texts []json.RawMessage
			for _, statement := range statements {
				texts = append(texts, statement.Text)
			}
			return errors.Join(err, printLines(cmd, g, indented, texts...))
		}),
	}
	cmd.Flags().BoolVar(&installed, "installed", false, installedUsage)
	return cmd
}

func indented(document json.RawMessage) string {
	var out bytes.Buffer
	_ = json.Indent(&out, document, "", "  ") // it has been parsed or written as JSON
	return out.String()
}
