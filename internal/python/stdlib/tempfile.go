package stdlib

import (
	"cmp"
	"os"

	py "rcache/internal/python/interp"
	"rcache/internal/python/world"
)

var temporaryDirectoryType = py.NewType("tempfile.TemporaryDirectory").Define(func() py.Members {
	cleanup := func(d *py.Instance, _ call) (py.Value, error) {
		dir, _ := d.Data.(string)
		return nil, world.RemoveAll(dir)
	}
	return methods[*py.Instance]{
		"__init__": func(d *py.Instance, c call) (py.Value, error) {
			c.name = "tempfile.TemporaryDirectory"
			dir, err := makeTempDir(c)
			d.Attrs.SetStr("name", py.Str(dir))
			d.Data = dir
			return nil, err
		},
		"__enter__": func(d *py.Instance, _ call) (py.Value, error) { return d.Attrs.GetStr("name"), nil },
		"__exit__":  cleanup,
		"cleanup":   cleanup,
	}.members()
})

func defineTempfile(m module) {
	m.classes(temporaryDirectoryType)
	m.functions(functions{
		"gettempdir":         returning(func() (py.Value, error) { return str(absPath(os.TempDir())) }),
		"mkdtemp":            func(c call) (py.Value, error) { return str(makeTempDir(c)) },
		"NamedTemporaryFile": temporaryFile,
		"TemporaryFile":      temporaryFile,
		"mkstemp": func(c call) (py.Value, error) {
			_, c = c.divide([]int{3}, "text")
			f, err := makeTempFile(c)
			if err != nil {
				return nil, err
			}
			return py.Tuple{descriptorsOf(c.in).add(f), py.Str(f.Name())}, nil
		},
	})
}

// tempPlace reads the arguments that say where a temporary file goes.
func tempPlace(c call) (dir, pattern string, err error) {
	prefix, suffix, parent := "tmp", "", py.Path("")
	if err := c.effect("suffix?", &suffix, "prefix?", &prefix, "dir?", &parent); err != nil {
		return "", "", err
	}
	// The prefix may itself name a directory.
	pattern, err = world.Anchored(JoinPath(cmp.Or(string(parent), os.TempDir()), prefix+"*"+suffix))
	return dirname(pattern), basename(pattern), err
}

func makeTempDir(c call) (string, error) {
	dir, pattern, err := tempPlace(c)
	if err != nil {
		return "", err
	}
	return world.MkdirTemp(dir, pattern)
}

func makeTempFile(c call) (*world.File, error) {
	dir, pattern, err := tempPlace(c)
	if err != nil {
		return nil, err
	}
	return world.CreateTemp(dir, pattern)
}

func temporaryFile(c call) (py.Value, error) {
	mode, encoding, remove := "w+b", "utf-8", true
	place, c := c.divide(nil, "suffix", "prefix", "dir")
	if err := c.unpack("mode?", &mode, "buffering?", new(int), "encoding?", &encoding,
		"*", nil, "delete?", &remove); err != nil {
		return nil, err
	}
	raw, err := makeTempFile(place)
	if err != nil {
		return nil, err
	}
	f := newFile(raw, py.Str(raw.Name()), mode)
	if f.setEncoding(encoding); remove {
		f.afterClose = func() error { return world.RemoveAll(raw.Name()) }
	}
	return f, nil
}
