package buildcache_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"rcache/buildcache"
	"rcache/buildcache/internal/entrytest"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/internal/testenv"
	"rcache/verify"
)

// An update is three releases in a cache, of which a receiver has the first and wants the last.
type update struct {
	entrytest.Fixture
	first, last *buildcache.Entry
	content     string // of the last one's file, after its prefix
	inputs      []string
}

// far hides that a store is a folder, from which nothing would be quicker than the whole archive.
type far struct{ cache.Store }

func newUpdate(t *testing.T, dice *rand.Rand) *update {
	u := &update{Fixture: entrytest.New(t, t.TempDir())}
	noise := func(size int) (data []byte) {
		for range size {
			data = append(data, byte('0'+dice.IntN(64)))
		}
		return data
	}
	content := noise(64 << 10)
	for version := range 3 {
		content = slices.Insert(content, dice.IntN(len(content)), noise(100)...)
		u.last = u.Publish(u.Tree(fmt.Sprint("lib@", version), string(content)))
		if version == 0 {
			u.first = u.last
		}
	}
	u.content = string(content)
	for _, d := range u.last.Deltas() {
		u.inputs = append(u.inputs, u.Store.Location(layout.BlobKey(d.Digest)))
	}
	if len(u.inputs) != 2 {
		t.Fatalf("the last release has the deltas %v", u.last.Deltas())
	}
	u.inputs = append(u.inputs, u.Store.Location(entrytest.PointerKey(u.last.Ref)))
	return u
}

func unpack(f entrytest.Fixture, e *buildcache.Entry, dir string) (*buildcache.Pull, error) {
	pull, err := e.Prepare(f.Context(), func(buildcache.Prefix) string { return dir })
	if err != nil {
		return nil, err
	}
	return pull, pull.Unpack(f.Context(), dir, buildcache.Transfer{})
}

// installedBase installs the first release, and adds what it has written to the inputs.
func (u *update) installedBase() *buildcache.Bases {
	base := buildcache.InstalledBase{Archive: archiveOf(u.first), Prefix: u.TempDir()}
	pull := testenv.Must(unpack(u.Fixture, u.first, base.Prefix))
	receipt := &buildcache.Receipt{Manifest: u.first.Manifest, Dir: u.TempDir(), Targets: pull.Targets}
	for role, stored := range pull.Stored {
		u.Check(os.WriteFile(filepath.Join(receipt.Dir, string(role)), stored, 0o644))
	}
	base.Receipt = func() (*buildcache.Receipt, error) { return receipt, nil }
	u.inputs = append(u.inputs, base.Prefix+"/file", receipt.Dir+"/members", receipt.Dir+"/plan")
	installed := []buildcache.InstalledBase{base}
	return &buildcache.Bases{Installed: func(string) []buildcache.InstalledBase { return installed }}
}

// cachedBase gives another cache the first release, and adds that to the inputs.
func (u *update) cachedBase() *buildcache.Bases {
	near := entrytest.New(u.T, u.TempDir())
	near.Policy = u.Policy
	for _, key := range []string{layout.BlobKey(archiveOf(u.first)), entrytest.PointerKey(u.first.Ref)} {
		near.Write(key, u.Read(key))
		u.inputs = append(u.inputs, near.Store.Location(key))
	}
	return &buildcache.Bases{Caches: buildcache.Set{near.Cache}}
}

func archiveOf(e *buildcache.Entry) verify.Digest { return e.Blobs[buildcache.ArchiveBlob].Digest }

// receive gets the last release as files and as an archive. It fails the test if either is wrong, but not refused.
func (u *update) receive(bases *buildcache.Bases) error {
	remote := u.Through(far{u.Store})
	remote.Warn = nil
	e, err := remote.Entry(u.Context(), u.last.Ref)
	if err != nil {
		return err
	}
	dir := u.TempDir()
	_, filesErr := unpack(remote, e.Using(bases), dir)
	if got, _ := os.ReadFile(dir + "/file"); filesErr == nil && string(got) != dir+" "+u.content {
		u.Error("the file is wrong")
	}
	var archive bytes.Buffer
	archiveErr := e.Using(bases).WriteBlob(u.Context(), &archive, buildcache.ArchiveBlob)
	if archiveErr == nil && verify.Sum(archive.Bytes()) != archiveOf(u.last) {
		u.Error("the archive is wrong")
	}
	return errors.Join(filesErr, archiveErr)
}

func TestAChangedByteInADeltaOrABaseGivesTheRightFilesOrARefusal(t *testing.T) {
	const changesOfEachInput = 20
	bases := map[string]func(*update) *buildcache.Bases{"tree": (*update).installedBase, "cache": (*update).cachedBase}
	for kind, makeBases := range bases {
		t.Run(kind, func(t *testing.T) {
			dice := rand.New(rand.NewPCG(1, 0))
			u := newUpdate(t, dice)
			bases := makeBases(u)
			whole := u.Store.Location(layout.BlobKey(archiveOf(u.last)))
			withoutArchive := func() error {
				u.Check(os.Rename(whole, whole+".away"))
				defer func() { u.Check(os.Rename(whole+".away", whole)) }()
				return u.receive(bases)
			}
			u.Check(withoutArchive())

			refusals := 0
			for _, path := range u.inputs {
				sound := testenv.Must(os.ReadFile(path))
				isPointer := path == u.Store.Location(entrytest.PointerKey(u.last.Ref))
				// A change to the signed part of a pointer is another matter.
				first := 0
				if isPointer {
					first = bytes.Index(sound, []byte(`"deltas"`))
				}
				for range changesOfEachInput {
					changed := bytes.Clone(sound)
					at := first + dice.IntN(len(sound)-first)
					changed[at] ^= 1 << dice.IntN(8)
					u.Check(os.Chmod(path, 0o644), os.WriteFile(path, changed, 0o644))
					err := u.receive(bases)
					isRefused := isPointer && errors.Is(err, buildcache.ErrDamaged)
					if err != nil && !isRefused {
						t.Errorf("with byte %d of %s changed, the whole archive did not stand in: %v", at, path, err)
					}
					if withoutArchive() != nil {
						refusals++
					}
				}
				u.Check(os.WriteFile(path, sound, 0o644))
			}
			if refusals < len(u.inputs)*changesOfEachInput/2 {
				t.Errorf("only %d changes were noticed, so the inputs were hardly read", refusals)
			}
		})
	}
}
