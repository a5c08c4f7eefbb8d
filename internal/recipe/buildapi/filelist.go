package buildapi

import (
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache/runenv"
	"rcache/internal/python/interp"
)

// A file list keeps its paths in the attribute "files", a list that recipes may change.
var (
	fileListType    = interp.NewType("spack.package.FileList")
	libraryListType = interp.NewType("spack.package.LibraryList", fileListType)
	headerListType  = interp.NewType("spack.package.HeaderList", fileListType)
)

func init() {
	fileListType.Define(fileListMembers)
	libraryListType.Define(libraryListMembers)
	headerListType.Define(headerListMembers)
}

func newFileList(class *interp.Class, files []string) *interp.Instance {
	list := interp.NewInstance(class, nil)
	list.Attrs.SetStr("files", interp.StrList(runenv.Unique(files)))
	return list
}

// A view derives words from a file list.
type view func(in *interp.Interp, list *interp.Instance) ([]string, error)

func attributeView(name string) view {
	return func(in *interp.Interp, list *interp.Instance) ([]string, error) {
		v, err := in.LookupAttr(list, name)
		if err != nil {
			return nil, err
		}
		return Texts(in, v)
	}
}

// each maps the words through f, and drops repeats and empty results.
func (v view) each(f func(string) string) view {
	return func(in *interp.Interp, list *interp.Instance) ([]string, error) {
		words, err := v(in, list)
		for i, word := range words {
			words[i] = f(word)
		}
		return runenv.Unique(slices.DeleteFunc(words, func(word string) bool { return word == "" })), err
	}
}

func (v view) prefixed(flag string) view {
	return v.each(func(word string) string { return flag + word })
}

func (v view) then(w view) view {
	return func(in *interp.Interp, list *interp.Instance) ([]string, error) {
		first, err := v(in, list)
		if err != nil {
			return nil, err
		}
		second, err := w(in, list)
		return append(first, second...), err
	}
}

func (v view) list(in *interp.Interp, list *interp.Instance) (interp.Value, error) {
	words, err := v(in, list)
	return interp.StrList(words), err
}

func (v view) line(in *interp.Interp, list *interp.Instance) (interp.Value, error) {
	words, err := v(in, list)
	return interp.Str(strings.Join(words, " ")), err
}

func folderOf(file string) string {
	if !strings.Contains(file, "/") {
		return ""
	}
	return filepath.Dir(file)
}

// stem cuts a name at the last occurrence of the first of the extensions that it holds.
func stem(name string, extensions ...string) string {
	for _, extension := range extensions {
		if i := strings.LastIndex(name, extension); i >= 0 {
			return name[:i]
		}
	}
	return name
}

func fileListMembers() interp.Members {
	files := attributeView("files")
	add := interp.Method(func(in *interp.Interp, list *interp.Instance, a interp.Args) (interp.Value, error) {
		var other interp.Value
		if err := in.Unpack("__add__", a, "other", &other); err != nil {
			return nil, err
		}
		others := func(*interp.Interp, *interp.Instance) ([]string, error) { return Texts(in, other) }
		all, err := files.then(others)(in, list)
		return newFileList(list.Class, all), err
	})
	members := interp.Members{
		"__init__": interp.Method(func(in *interp.Interp, list *interp.Instance, a interp.Args) (interp.Value, error) {
			var given interp.Value
			if err := in.Unpack(list.Class.Name, a, "files", &given); err != nil {
				return nil, err
			}
			names, err := Texts(in, given)
			list.Attrs = newFileList(list.Class, names).Attrs
			return interp.None, err
		}),
		"__getitem__": interp.Method(fileListItem),
		"__add__":     add,
		"__radd__":    add,
		"__eq__":      interp.Method(sameAttribute("files")),
		"__str__":     nullary(files.line),
		"__repr__": nullary(func(in *interp.Interp, list *interp.Instance) (interp.Value, error) {
			text, err := in.Repr(list.Attrs.GetStr("files"))
			return interp.Str(list.Class.Name + "(" + text + ")"), err
		}),
		"joined": interp.Method(func(in *interp.Interp, list *interp.Instance, a interp.Args) (interp.Value, error) {
			separator := " "
			if err := in.Unpack("joined", a, "separator?", &separator); err != nil {
				return nil, err
			}
			names, err := files(in, list)
			return interp.Str(strings.Join(names, separator)), err
		}),
		"directories": interp.Getter(files.each(folderOf).list),
		"basenames":   interp.Getter(files.each(filepath.Base).list),
	}
	for _, name := range []string{"__len__", "__iter__", "__contains__", "index", "count"} {
		askFiles := func(in *interp.Interp, list *interp.Instance, a interp.Args) (interp.Value, error) {
			return in.CallMethod(list.Attrs.GetStr("files"), name, a.Pos...)
		}
		members[name] = interp.Method(askFiles)
	}
	return members
}

func fileListItem(in *interp.Interp, list *interp.Instance, a interp.Args) (interp.Value, error) {
	var key interp.Value
	if err := in.Unpack("__getitem__", a, "key", &key); err != nil {
		return nil, err
	}
	item, err := in.GetItem(list.Attrs.GetStr("files"), key)
	if interp.IsError(err, interp.IndexError) {
		return nil, interp.IndexError.Errorf("%s index out of range: too few such files were found", list.Class.Name)
	}
	if _, isSlice := key.(*interp.Slice); !isSlice || err != nil {
		return item, err
	}
	return in.Call(list.Class, item)
}

func libraryListMembers() interp.Members {
	names := attributeView("basenames").each(func(name string) string {
		return stem(strings.TrimPrefix(name, "lib"), ".dylib", ".so", ".a")
	})
	search, link := attributeView("directories").prefixed("-L"), names.prefixed("-l")
	return interp.Members{
		"libraries":    interp.Getter(attributeView("files").list),
		"names":        interp.Getter(names.list),
		"search_flags": interp.Getter(search.line),
		"link_flags":   interp.Getter(link.line),
		"ld_flags":     interp.Getter(search.then(link).line),
	}
}

// includeRoot returns the folder to search for a header: its path up to the first "include".
func includeRoot(header string) string {
	folder := folderOf(header)
	if i := strings.Index(folder+"/", "/include/"); i >= 0 {
		return folder[:i] + "/include"
	}
	return folder
}

func headerListMembers() interp.Members {
	folders := view(func(in *interp.Interp, list *interp.Instance) ([]string, error) {
		if list.Attrs.GetStr("_directories") != nil {
			return attributeView("_directories").each(filepath.Clean)(in, list)
		}
		return attributeView("files").each(includeRoot)(in, list)
	})
	includes, macros := folders.prefixed("-I"), attributeView("_macro_definitions")
	setFolders := func(_ *interp.Interp, list *interp.Instance, v interp.Value) error {
		list.Attrs.SetStr("_directories", v)
		return nil
	}
	return interp.Members{
		"directories": interp.Accessor(folders.list, setFolders),
		"add_macro": interp.Method(func(in *interp.Interp, list *interp.Instance, a interp.Args) (interp.Value, error) {
			known, err := macros(in, list)
			all := slices.Concat(interp.StrList(known).Items, allArguments(a))
			list.Attrs.SetStr("_macro_definitions", interp.NewList(all...))
			return interp.None, err
		}),
		"names": interp.Getter(attributeView("basenames").each(func(name string) string {
			return stem(name, ".cuh", ".hpp", ".hh", ".h")
		}).list),
		"headers":           interp.Getter(attributeView("files").list),
		"include_flags":     interp.Getter(includes.line),
		"macro_definitions": interp.Getter(macros.line),
		"cpp_flags":         interp.Getter(includes.then(macros).line),
	}
}
