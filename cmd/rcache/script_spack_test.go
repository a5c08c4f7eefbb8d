package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/rogpeppe/go-internal/testscript"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
)

func init() {
	scriptCommands["images"] = scriptCommand("DIR", loadImages)
}

// loadImages puts the files in DIR/blobs and DIR/tags into the repository at $OCI.
func loadImages(ts *testscript.TestScript, args []string) {
	repo, err := remote.NewRepository(strings.TrimPrefix(ts.Getenv("OCI"), "oci+http://"))
	ts.Check(err)
	repo.PlainHTTP = true
	for _, folder := range []string{"blobs", "tags"} {
		files, err := filepath.Glob(filepath.Join(ts.MkAbs(args[0]), folder, "*"))
		ts.Check(err)
		for _, file := range files {
			data, err := os.ReadFile(file)
			ts.Check(err)
			if folder == "blobs" {
				err = repo.Push(context.Background(), content.NewDescriptorFromBytes("", data), bytes.NewReader(data))
			} else {
				tag := filepath.Base(file)
				_, err = oras.TagBytes(context.Background(), repo, oci.MediaTypeImageManifest, data, tag)
			}
			ts.Check(err)
		}
	}
}
