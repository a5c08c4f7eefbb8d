package downloads

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"rcache/buildcache/provenance"
	"rcache/fetch/unpack"
	"rcache/internal/build/downloads/locked"
	"rcache/internal/parallel"
	"rcache/verify"
)

// This file lays out locked files for the tools that can read them from a folder.

const goFolder = "go"

// offerModules makes a module proxy of links into the download cache.
func offerModules(stage string, files []lockedFile) error {
	for _, file := range files {
		if file.Ecosystem != locked.Go {
			continue
		}
		below, err := file.ProxyPath()
		if err != nil {
			return err
		}
		link := filepath.Join(stage, folder, goFolder, below)
		info := strings.TrimSuffix(link, file.Extension) + "info"
		if err := writeFile(info, fmt.Appendf(nil, `{"Version": %q}`, file.Version)); err != nil {
			return err
		}
		// If two lock files disagree about a file, the go command refuses it for one of them.
		if err := os.Symlink(file.path, link); err != nil && !os.IsExist(err) {
			return err
		}
	}
	return nil
}

// A cargoSource is a table under [source] in Cargo's configuration.
type cargoSource struct {
	Registry    string `toml:"registry,omitempty"`
	ReplaceWith string `toml:"replace-with,omitempty"`
	Directory   string `toml:"directory,omitempty"`
}

// offerCrates replaces each registry with a folder, as cargo vendor does. That needs no index.
// Cargo reads the .cargo folder of each folder above the source, whatever a recipe makes its home.
func offerCrates(ctx context.Context, stage string, files []lockedFile) error {
	crates := slices.DeleteFunc(slices.Clone(files), func(f lockedFile) bool { return f.Ecosystem != locked.Cargo })
	if len(crates) == 0 {
		return nil
	}
	folderOf := func(registry string) string {
		return filepath.Join(folder, "crates-"+verify.Sum([]byte(registry)).Hex()[:8])
	}
	sources := map[string]cargoSource{}
	for _, crate := range crates {
		name := filepath.Base(folderOf(crate.From))
		sources[name] = cargoSource{Directory: folderOf(crate.From)}
		if crate.From == locked.CratesIO {
			sources["crates-io"] = cargoSource{ReplaceWith: name}
		} else {
			index := strings.TrimPrefix(crate.From, "registry+")
			sources[crate.From] = cargoSource{Registry: index, ReplaceWith: name}
		}
	}
	err := parallel.ForEach(ctx, runtime.GOMAXPROCS(0), crates, func(ctx context.Context, crate lockedFile) error {
		return unpackCrate(ctx, crate, filepath.Join(stage, folderOf(crate.From)))
	})
	if err != nil {
		return err
	}
	config, err := toml.Marshal(map[string]map[string]cargoSource{"source": sources})
	if err != nil {
		return err
	}
	return writeFile(filepath.Join(stage, ".cargo", "config.toml"), config)
}

func unpackCrate(ctx context.Context, crate lockedFile, parent string) error {
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return err
	}
	dir := filepath.Join(parent, crate.Name+"-"+crate.Version)
	if _, err := unpack.Tree(ctx, crate.path, dir); err != nil {
		return fmt.Errorf("unpacking %s: %w", crate, err)
	}
	checksum := filepath.Join(dir, ".cargo-checksum.json")
	if err := os.RemoveAll(checksum); err != nil { // the crate's own may be a link
		return err
	}
	return writeFile(checksum, fmt.Appendf(nil, `{"files": {}, "package": %q}`, crate.Digest))
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o666)
}

func materialOf(file locked.File) provenance.Material {
	material := provenance.Material{Role: provenance.Download, Name: file.Name, URI: file.PackageURL()}
	if digest, err := verify.ParseChecksum(file.Digest); err == nil {
		material.Digests = map[string]string{digest.Algorithm(): digest.Hex()}
	} else if sum, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(file.Digest, "h1:")); err == nil {
		material.Digests = map[string]string{"dirHash": hex.EncodeToString(sum)} // as in-toto names go.sum's
	}
	return material
}
