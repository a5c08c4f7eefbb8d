package repo

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A stamp changes when a file does. The zero stamp is that of no file.
type stamp struct {
	Exists         bool
	Size, Modified int64
	// Changed is the time of the inode. It shows an edit by a tool that sets the other time, as tar and rsync do.
	Changed int64
}

func stampOf(info fs.FileInfo, err error) stamp {
	if err != nil || !info.Mode().IsRegular() {
		return stamp{}
	}
	s := stamp{Exists: true, Size: info.Size(), Modified: info.ModTime().UnixNano()}
	if inode, ok := info.Sys().(*syscall.Stat_t); ok { // An embedded file has none.
		s.Changed = changeTime(inode)
	}
	return s
}

// stampAt is for a file below an open folder, which spares the kernel most of its path.
func stampAt(dir int, name string) stamp {
	var info unix.Stat_t
	err := unix.Fstatat(dir, name, &info, 0)
	if err == unix.EINTR { //nolint:errorlint // A system call returns a bare errno.
		return stampAt(dir, name)
	}
	if err != nil || info.Mode&unix.S_IFMT != unix.S_IFREG {
		return stamp{}
	}
	return stamp{true, info.Size, info.Mtim.Nano(), info.Ctim.Nano()}
}

// stamp returns the stamp of a package's recipe.
func (r *Repository) stamp(name string) stamp {
	r.mu.Lock()
	s, ok := r.stamps[name]
	r.mu.Unlock()
	if !ok && r.isName(name) {
		s = stampOf(fs.Stat(r.files, r.recipePath(name)))
		r.remember([]string{name}, []stamp{s})
	}
	return s
}

func (r *Repository) remember(names []string, stamps []stamp) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(names) > len(r.stamps) {
		earlier := r.stamps
		r.stamps = make(map[string]stamp, len(names)+len(earlier))
		maps.Copy(r.stamps, earlier)
	}
	for i, name := range names {
		if _, ok := r.stamps[name]; !ok {
			r.stamps[name] = stamps[i]
		}
	}
}

func (r *Repository) has(name string) bool { return r.stamp(name).Exists }

// Names lists the recipes, sorted. What cannot be listed can still be asked for by name.
func (r *Repository) Names() []string {
	var names []string
	if r.embedded {
		entries, _ := fs.ReadDir(r.files, r.packages)
		for _, entry := range entries {
			names = append(names, r.nameOf(entry.Name()))
		}
	} else {
		names = r.scan()
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !r.has(name) })
	slices.Sort(names)
	return names
}

// scan stamps the recipe in each folder, on all cores, since every resolution waits for it.
func (r *Repository) scan() []string {
	dir, err := os.Open(filepath.Join(r.Dir, r.packages))
	if err != nil {
		return nil
	}
	defer dir.Close()
	folders, _ := dir.Readdirnames(0)
	names, stamps := make([]string, len(folders)), make([]stamp, len(folders))
	var workers sync.WaitGroup
	fd, cores := int(dir.Fd()), runtime.GOMAXPROCS(0)
	for core := range cores {
		workers.Go(func() {
			for i := core * len(folders) / cores; i < (core+1)*len(folders)/cores; i++ {
				if names[i] = r.nameOf(folders[i]); names[i] != "" {
					stamps[i] = stampAt(fd, folders[i]+"/"+recipeFile)
				}
			}
		})
	}
	workers.Wait()
	r.remember(names, stamps)
	return names
}
