// Package image delivers a stack as one file or one container image. It installs the stack into a
// scratch folder, relocated for the root at which it will be mounted, and packs that folder.
package image

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"rcache/buildcache"
	"rcache/internal/disk"
	"rcache/internal/install"
	"rcache/internal/install/tree"
	"rcache/internal/sbom"
	"rcache/internal/trust"
	"rcache/internal/workspace"
	"rcache/verify"
)

// billFile is where an image has its bill of materials, below the tree's root.
const billFile = ".rcache/sbom.spdx.json"

// Options say what image to make.
type Options struct {
	// Output is a file that ends in .squashfs or .tar, or oci://HOST/REPOSITORY:TAG.
	Output string
	// Base, if set, is the container image to add to: in a registry, or a .tar.
	Base string

	Private   bool // admit what a recipe forbids to redistribute, or permissions restrict
	Force     bool
	Externals []string // each NAME=PREFIX

	Key      string
	Unsigned bool
	Version  string // rcache's
}

// A Result is an image that was made.
type Result struct {
	Image string `json:"image"`
	// Digest is that of a squashfs file, or of a container image's manifest.
	Digest   string `json:"digest"`
	Packages int    `json:"packages"`
	Size     int64  `json:"size"`
	// Layers counts those of a container image. Sent are the ones that a registry lacked, and SentSize their bytes.
	Layers   int   `json:"layers,omitempty"`
	Sent     int   `json:"sent_layers,omitempty"`
	SentSize int64 `json:"sent_size,omitempty"`
}

// A making is one image on its way.
type making struct {
	Options
	w       *workspace.Workspace
	scratch string
	signer  verify.Signer // nil for an unsigned image
	staged  *install.Staged
	bill    []byte
	// isPrivate says that the image holds what not everyone may have.
	isPrivate bool
}

// Create makes an image of the specs in args, or of the environment. It sets the umask of the process while it runs.
func Create(ctx context.Context, w *workspace.Workspace, args []string, o Options) (*Result, error) {
	m := &making{Options: o, w: w}
	if err := m.checkOptions(); err != nil {
		return nil, err
	}
	if err := m.findSigner(); err != nil {
		return nil, err
	}
	var err error
	if m.scratch, err = os.MkdirTemp("", "rcache-image-"); err != nil {
		return nil, err
	}
	defer func() { _ = tree.RemoveTree(m.scratch) }() // it is in the temporary folder
	// What the temporary folder passes on must not show in the image.
	if err := errors.Join(disk.DropDefaultACL(m.scratch), os.Chmod(m.scratch, 0o700)); err != nil {
		return nil, err
	}
	choosing := install.Options{Force: o.Force, Externals: o.Externals}
	m.staged, err = install.ChooseStaged(ctx, w, args, choosing, filepath.Join(m.scratch, "tree"), !m.isSquashfs())
	if err != nil {
		return nil, err
	}
	defer m.staged.Close()
	if err := m.admit(); err != nil {
		return nil, err
	}
	if m.isSquashfs() {
		return m.makeSquashfs(ctx, args)
	}
	return m.makeContainer(ctx, args)
}

func (m *making) isSquashfs() bool {
	isFile := !isInRegistry(m.Output)
	return isFile && (strings.HasSuffix(m.Output, ".squashfs") || strings.HasSuffix(m.Output, ".sqsh"))
}

func (m *making) checkOptions() error {
	root := m.w.Config.Root
	switch {
	case m.w.Options.Root == "":
		return errors.New("say with --root where the image's tree is to be mounted, such as /opt/sw")
	case root == "/":
		return errors.New("--root must be a folder below /, which the image has to itself")
	case strings.ContainsAny(root, "\"'\\$[]{}\n"):
		return fmt.Errorf("--root %q has a character that module files cannot hold here", root)
	case !m.isSquashfs() && !isInRegistry(m.Output) && !strings.HasSuffix(m.Output, ".tar"):
		return fmt.Errorf("-o %q: name a .squashfs or a .tar file, or oci://HOST/REPOSITORY:TAG", m.Output)
	case m.isSquashfs() && m.Base != "":
		return errors.New("--base-image is for a container image, and a squashfs image holds the tree alone")
	case !m.isSquashfs() && len(m.Externals) > 0:
		return errors.New("--external is for a squashfs image; a container has its externals where the builder did")
	}
	return nil
}

func (m *making) findSigner() (err error) {
	if m.Unsigned {
		return nil
	}
	m.signer, err = m.w.Keyring().Signer(m.Key, false)
	if errors.Is(err, trust.ErrNoKey) {
		return fmt.Errorf("%w; --unsigned makes an image without a signature", err)
	}
	return err
}

// admit refuses what not everyone may have, unless that was asked for. An image has no other readers than its file.
func (m *making) admit() error {
	var closed []string
	for _, item := range m.staged.Items {
		if item.Private {
			closed = append(closed, item.String()+", whose recipe forbids redistribution")
		} else if item.Readers().Restricted() || m.w.Config.Readers(item.Name).Restricted() {
			closed = append(closed, item.String()+", which only some users may read")
		}
	}
	m.isPrivate = len(closed) > 0
	if m.isPrivate && !m.Private {
		const format = "no image was made, as it would hold:\n  %s\n--private puts that in, for all who get the image"
		return fmt.Errorf(format, strings.Join(closed, "\n  "))
	}
	return nil
}

// fill installs the tree, with modes that do not depend on the user, and adds its bill of materials.
func (m *making) fill(ctx context.Context, args []string) error {
	defer unix.Umask(unix.Umask(0o022))
	if err := m.staged.Fill(ctx); err != nil {
		return err
	}
	entries := map[string]*buildcache.Entry{}
	for _, item := range m.staged.Items {
		entries[item.Hash] = item.Entry
	}
	bill, err := sbom.OfEntries(ctx, m.w, args, m.staged.Roots, entries)
	if err != nil {
		return err
	}
	bill.Created = m.created()
	bill.Version = m.Version
	if m.bill, err = bill.Encode(sbom.SPDX); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(m.staged.Dir, billFile), m.bill, 0o644)
}

// created is the time of the latest build, which stands for today.
func (m *making) created() time.Time { return latestBuild(m.staged.Items) }

func latestBuild(items []*tree.Item) time.Time {
	latest := time.Unix(0, 0)
	for _, item := range items {
		if item.Built.After(latest) {
			latest = item.Built
		}
	}
	return latest.UTC().Truncate(time.Second)
}

// publishFile has write fill a draft, and then gives it the output's name, beside its bill and its signature.
func (m *making) publishFile(write func(draft *os.File) error) (size int64, sum verify.Digest, err error) {
	mode := os.FileMode(0o666)
	if m.isPrivate {
		mode = 0o600
	}
	draft, err := os.OpenFile(disk.DraftOf(m.Output), os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return 0, sum, err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err := write(draft); err != nil {
		return 0, sum, err
	}
	size, sum, signature, err := m.digestAndSign(draft)
	if err != nil {
		return 0, sum, err
	}
	if err := disk.WriteFile(m.Output+".spdx.json", m.bill); err != nil {
		return 0, sum, err
	}
	if m.signer == nil {
		err = os.RemoveAll(m.Output + ".sig") // it is that of an earlier image
	} else {
		err = disk.WriteFile(m.Output+".sig", signature)
	}
	if err != nil {
		return 0, sum, err
	}
	return size, sum, os.Rename(draft.Name(), m.Output)
}

// digestAndSign also flushes the file. The three take about as long, so they run side by side.
func (m *making) digestAndSign(file *os.File) (size int64, sum verify.Digest, signature []byte, err error) {
	info, err := file.Stat()
	if err != nil {
		return 0, sum, nil, err
	}
	hasher := verify.NewHasher()
	var steps errgroup.Group
	steps.Go(file.Sync)
	steps.Go(func() error {
		_, err := io.Copy(hasher, io.NewSectionReader(file, 0, info.Size()))
		return err
	})
	if m.signer != nil {
		steps.Go(func() error {
			signed, err := verify.SignFile(m.signer, io.NewSectionReader(file, 0, info.Size()))
			signature = base64.StdEncoding.AppendEncode(nil, signed.Sig)
			return err
		})
	}
	err = steps.Wait()
	return info.Size(), hasher.Digest(), signature, err
}
