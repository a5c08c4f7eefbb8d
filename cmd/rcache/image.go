package main

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"rcache/internal/install/image"
	"rcache/internal/workspace"
)

func newImageCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "image",
		Short: "Deliver a stack as a squashfs file or a container image",
		Long: `An image holds an install tree with its views and module files: as one squashfs
file for a parallel file system, or as a container image.`,
		Example: `  rcache image create -e ./stack --root /opt/sw -o stack.squashfs`,
	}
	cmd.AddCommand(newImageCreateCommand(g))
	return cmd
}

func newImageCreateCommand(g *globals) *cobra.Command {
	var o image.Options
	cmd := &cobra.Command{
		Use:   "create --root DIR -o IMAGE [SPEC...]",
		Short: "Pack what an install would give into an image",
		Long: `Take from the caches what install would, relocate it for --root, and pack it.
Nothing is written at that root, and no container engine or root rights are needed.

A .squashfs has the tree at its top. A container image, in a registry or a .tar,
has a layer for each package and the run environment. The image is signed for
cosign, and comes with its SBOM. The same entries give the same bytes.`,
		Example: `  rcache image create -e ./stack --root /opt/sw -o stack.squashfs
  rcache image create hdf5 --root /opt/sw --base-image debian.tar -o hdf5.tar
  rcache image create hdf5 --root /opt/sw -o oci://registry.example.org/hpc/hdf5:1 \
    --base-image oci://registry.example.org/base/debian:12`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			o.Version = version()
			result, err := image.Create(cmd.Context(), w, args, o)
			if err != nil {
				return err
			}
			w.Progress().Close()
			return printLines(cmd, g, describeImage, result)
		}),
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.Output, "output", "o", "", "the `IMAGE`: a .squashfs, a .tar, or oci://HOST/REPOSITORY:TAG")
	flags.StringVar(&o.Base, "base-image", "", "start a container from this `IMAGE`, in a registry or an OCI .tar")
	flags.StringArrayVar(&o.Externals, "external", nil,
		"`NAME=PREFIX`: where an external is on the machines that mount a squashfs (repeatable)")
	flags.BoolVar(&o.Private, "private", false, "include what recipes forbid to redistribute, or permissions restrict")
	flags.BoolVar(&o.Force, "force", false, "go on although symbol versions or externals seem lacking")
	flags.StringVar(&o.Key, "key", "", "sign with this private `KEY` (default: the home's)")
	flags.BoolVar(&o.Unsigned, "unsigned", false, "sign nothing")
	cmd.MarkFlagsMutuallyExclusive("key", "unsigned")
	addSiteFlag(cmd, g)
	return cmd
}

func describeImage(r *image.Result) string {
	packages := english.Plural(r.Packages, "package", "")
	line := fmt.Sprintf("%s  %s  %s, %s", r.Image, r.Digest, packages, byteCount(r.Size))
	if r.Layers > 0 {
		line += " in " + english.Plural(r.Layers, "layer", "")
	}
	if r.Sent > 0 {
		line += fmt.Sprintf("; sent %d, %s", r.Sent, byteCount(r.SentSize))
	}
	return line
}
