package main

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/recipe/repo"
	"rcache/spec"
)

//go:embed packagehash.py
var packageHashScript []byte

// spackSettings leave Spack no repository to clone or index, and nothing to download.
var spackSettings = map[string]string{
	"repos.yaml":     "repos:: {}\n",
	"mirrors.yaml":   "mirrors:: {}\n",
	"bootstrap.yaml": "bootstrap:\n  sources:: []\n",
}

// spackHashes gives each node a digest that changes when Spack's hash of it would. Dependencies must come first.
func (f *follower) spackHashes(ctx context.Context, nodes []*spec.Node) (map[*spec.Node]string, error) {
	packageHashes, err := f.askSpack(ctx, nodes)
	if err != nil {
		return nil, err
	}
	return underSpacksRule(nodes, packageHashes), nil
}

// underSpacksRule hashes the graph again, with Spack's package hashes in the place of rcache's.
func underSpacksRule(nodes []*spec.Node, packageHashes map[string]string) map[*spec.Node]string {
	hashes := map[*spec.Node]string{}
	for _, node := range nodes {
		lines := []string{
			"package " + packageHashes[node.Hash],
			fmt.Sprintln("spec", node.Name, node.Version, node.Variants, node.Flags, node.Arch, node.Patches),
		}
		for _, dep := range node.Deps {
			lines = append(lines, fmt.Sprintln("edge", hashes[dep.Node], dep.Types, dep.Virtuals))
		}
		slices.Sort(lines)
		hashes[node] = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, lines)))
	}
	return hashes
}

// askSpack returns Spack's package hash of each node whose recipe is among those followed, by the node's hash.
func (f *follower) askSpack(ctx context.Context, nodes []*spec.Node) (map[string]string, error) {
	repositories, err := repo.Read(f.path("recipes"))
	if err != nil {
		return nil, err
	}
	scope := f.path("spack")
	if err := writeSpackScope(scope); err != nil {
		return nil, err
	}
	args := []string{"python", filepath.Join(scope, "packagehash.py"), f.path("env", "spack.lock")}
	for _, node := range nodes {
		for _, repository := range repositories {
			if file := recipeFile(repository.Dir, node.Name); file != "" {
				args = append(args, node.Name+"="+file)
				break
			}
		}
	}
	cmd := exec.CommandContext(ctx, f.spack, args...)
	cmd.Env = append(os.Environ(), "SPACK_USER_CONFIG_PATH="+scope, "SPACK_USER_CACHE_PATH="+scope)
	out, err := output(cmd)
	if err != nil {
		return nil, err
	}
	var hashes map[string]string
	if err := json.Unmarshal(out, &hashes); err != nil {
		return nil, fmt.Errorf("the answer of %s: %w", f.spack, err)
	}
	return hashes, nil
}

func writeSpackScope(scope string) error {
	if err := os.MkdirAll(scope, 0o750); err != nil {
		return err
	}
	for name, text := range spackSettings {
		if err := os.WriteFile(filepath.Join(scope, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(scope, "packagehash.py"), packageHashScript, 0o600)
}
