package pkgapi

import (
	"slices"
	"strconv"
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/python/syntax"
	"rcache/spec"
)

// version is a Version.
type version struct{ spec.Version }

// versionList is a range of versions or a list of ranges, as ver() makes them.
type versionList struct{ spec.VersionList }

var (
	versionType     = interp.NewType("Version")
	versionListType = interp.NewType("VersionList")
)

func init() {
	versionType.Define(versionMembers)
	versionListType.Define(versionListMembers)
}

func toVersion(in *interp.Interp, v interp.Value) (spec.Version, error) {
	if v, ok := v.(version); ok {
		return v.Version, nil
	}
	s, err := in.ToStr(v)
	if err != nil {
		return spec.Version{}, err
	}
	parsed, err := newVersion(s)
	return parsed.Version, err
}

func newVersion(text string) (version, error) {
	if text = strings.TrimSpace(text); text == "" {
		return version{}, nil
	}
	v, err := spec.ParseVersion(text)
	if err != nil {
		return version{}, interp.ValueError.Errorf("%w", err)
	}
	return version{v}, nil
}

func (version) Type() *interp.Class { return versionType }

func (version) Truth() bool { return true }

func (v version) Str(*interp.Interp) (string, error) { return v.String(), nil }

func (v version) Repr(*interp.Interp) (string, error) { return `Version("` + v.String() + `")`, nil }

func (v version) Hash(*interp.Interp) (uint64, error) {
	return interp.HashString(strings.Join(v.words(), ".")), nil
}

func (v version) Compare(_ *interp.Interp, op syntax.Op, other interp.Value) (interp.Value, error) {
	switch w := other.(type) {
	case version:
		return interp.Ordered(op, v.Version.Compare(w.Version)), nil
	case *versionList:
		// A version sorts before a range that starts with it.
		if len(w.VersionList) > 0 && v.Version.Compare(w.VersionList[0].Lo) <= 0 {
			return interp.Ordered(op, -1), nil
		}
		return interp.Ordered(op, 1), nil
	}
	return interp.NotImplemented, nil
}

// words returns the components, with numbers as numbers print: no leading zeros.
func (v version) words() []string {
	words := slices.Clone(v.Components())
	for i, w := range words {
		if w[0] == '0' {
			words[i] = strings.TrimLeft(w[:len(w)-1], "0") + w[len(w)-1:]
		}
	}
	return words
}

func (v version) components() interp.Tuple {
	var items interp.Tuple
	for _, w := range v.words() {
		if n, err := strconv.ParseInt(w, 10, 64); err == nil {
			items = append(items, interp.Int(n))
		} else {
			items = append(items, interp.Str(w))
		}
	}
	return items
}

func (v version) Len() int { return len(v.Components()) }

func (v version) Iter(*interp.Interp) (interp.Iterator, error) {
	return interp.IterSlice(v.components()), nil
}

func (v version) GetItem(in *interp.Interp, key interp.Value) (interp.Value, error) {
	slice, ok := key.(*interp.Slice)
	if !ok {
		return in.GetItem(v.components(), key)
	}
	words := v.words()
	start, step, count, err := slice.Indices(in, len(words))
	if err != nil {
		return nil, err
	}
	separators := v.separators()
	var text string
	for i := range count {
		text += words[start+i*step]
		if i < count-1 {
			text += separators[start+i*step]
		}
	}
	return newVersion(text)
}

// separators returns the text that follows each component.
func (v version) separators() (separators []string) {
	rest := v.Base().String()
	for _, component := range v.Components() {
		_, rest, _ = strings.Cut(rest, component)
		separators = append(separators, rest[:len(rest)-len(strings.TrimLeft(rest, "._-"))])
	}
	return separators
}

// versionsOf reads a version or a range as a set. In Spack 0.x a version covered those that start with it.
func (a *API) versionsOf(v interp.Value) (spec.VersionList, error) {
	switch v := v.(type) {
	case *versionList:
		return v.VersionList, nil
	case version:
		if a.dialect() == spec.Legacy {
			return spec.NewRange(v.Version, v.Version)
		}
		return spec.Exactly(v.Version), nil
	}
	return nil, interp.TypeError.Errorf("expected a version or a range of them, not %s", interp.TypeName(v))
}

// covers reports whether all of inner lies in outer.
func (a *API) covers(outer, inner interp.Value) (bool, error) {
	versions, err := a.versionsOf(outer)
	if err != nil {
		return false, err
	}
	if v, ok := inner.(version); ok {
		return versions.Contains(v.Version), nil
	}
	candidates, err := a.versionsOf(inner)
	return candidates.Satisfies(versions), err
}

func (v version) Contains(in *interp.Interp, item interp.Value) (bool, error) {
	return of(in).covers(v, item)
}

// setMembers are the methods that versions and their lists share.
func setMembers() interp.Members {
	return interp.Members{
		"satisfies": unary("satisfies", "other",
			func(in *interp.Interp, self, other interp.Value) (interp.Value, error) {
				ok, err := of(in).covers(other, self)
				return interp.Bool(ok), err
			}),
		"intersects": unary("intersects", "other",
			func(in *interp.Interp, self, other interp.Value) (interp.Value, error) {
				x, err := of(in).versionsOf(self)
				if err != nil {
					return nil, err
				}
				y, err := of(in).versionsOf(other)
				return interp.Bool(x.Intersects(y)), err
			}),
	}
}

func versionMembers() interp.Members {
	members := setMembers()
	members["__new__"] = interp.Constructor(func(in *interp.Interp, args interp.Args) (interp.Value, error) {
		var arg interp.Value
		if err := in.Unpack("Version", args, "string", &arg); err != nil {
			return nil, err
		}
		v, err := toVersion(in, arg)
		return version{v}, err
	})
	upTo := func(in *interp.Interp, v version, n interp.Value) (interp.Value, error) {
		return v.GetItem(in, &interp.Slice{Start: interp.None, Stop: n, Step: interp.None})
	}
	members["up_to"] = unary("up_to", "index", upTo)
	for n := 1; n <= 3; n++ {
		members["up_to_"+strconv.Itoa(n)] = interp.Getter(func(in *interp.Interp, v version) (interp.Value, error) {
			return upTo(in, v, interp.Int(n))
		})
	}
	for name, separator := range map[string]string{"dotted": ".", "dashed": "-", "underscored": "_", "joined": ""} {
		replacer := strings.NewReplacer(".", separator, "-", separator, "_", separator)
		members[name] = interp.Getter(func(_ *interp.Interp, v version) (interp.Value, error) {
			return newVersion(replacer.Replace(v.String()))
		})
	}
	members["string"] = interp.Field(func(v version) interp.Value { return interp.Str(v.String()) })
	members["ref_version"] = interp.Field(func(v version) interp.Value { return version{v.Base()} })
	members["isdevelop"] = query(func(v version) interp.Value { return interp.Bool(v.IsDevelop()) })
	members["is_prerelease"] = query(func(v version) interp.Value { return interp.Bool(v.IsPrerelease()) })
	members["dotted_numeric_string"] = interp.Field(version.numeric)
	members["version"] = interp.Getter(func(in *interp.Interp, v version) (interp.Value, error) {
		if of(in).dialect() == spec.Legacy {
			return v.components(), nil
		}
		return interp.Tuple{v.components(), interp.Tuple{}}, nil
	})
	return members
}

// numeric spells the version in numbers alone, with 0 for each word.
func (v version) numeric() interp.Value {
	words := v.words()
	for i, w := range words {
		if w[0] > '9' {
			words[i] = "0"
		}
	}
	if s := v.String(); v.IsPrerelease() {
		words = append(words, "0")
		if number := s[len(strings.TrimRight(s, "0123456789")):]; number != "" {
			words = append(words, number)
		}
	}
	return interp.Str(strings.Join(words, "."))
}

// newVersions is ver(): it reads a version, a range, or a list of either.
func newVersions(in *interp.Interp, args interp.Args) (interp.Value, error) {
	var arg interp.Value
	if err := in.Unpack("ver", args, "obj", &arg); err != nil {
		return nil, err
	}
	if v, ok := arg.(version); ok {
		return v, nil
	}
	items, isList := interp.AsItems(arg)
	if !isList {
		items = []interp.Value{arg}
	}
	texts, err := in.ToStrs(items)
	if err != nil {
		return nil, err
	}
	list, err := spec.ParseVersions(strings.ReplaceAll(strings.Join(texts, ","), " ", ""))
	if err != nil {
		return nil, interp.ValueError.Errorf("%w", err)
	}
	v, single := list.Concrete()
	if of(in).dialect() == spec.Legacy {
		v, single = list.Single()
	}
	if single && !isList {
		return version{v}, nil
	}
	return &versionList{list}, nil
}

func (*versionList) Type() *interp.Class { return versionListType }

func (l *versionList) Str(*interp.Interp) (string, error) { return l.String(), nil }

func (l *versionList) Contains(in *interp.Interp, item interp.Value) (bool, error) {
	return of(in).covers(l, item)
}

func (l *versionList) Hash(*interp.Interp) (uint64, error) { return uint64(len(l.VersionList)), nil }

func (l *versionList) Compare(_ *interp.Interp, op syntax.Op, other interp.Value) (interp.Value, error) {
	m, ok := other.(*versionList)
	if !ok {
		return interp.NotImplemented, nil
	}
	return equality(op, l.Satisfies(m.VersionList) && m.Satisfies(l.VersionList)), nil
}

func (l *versionList) items() (items interp.Tuple) {
	for _, r := range l.VersionList {
		if r.Exact {
			items = append(items, version{r.Lo})
		} else {
			items = append(items, &versionList{spec.VersionList{r}})
		}
	}
	return items
}

func (l *versionList) Iter(*interp.Interp) (interp.Iterator, error) {
	return interp.IterSlice(l.items()), nil
}

func (l *versionList) GetItem(in *interp.Interp, key interp.Value) (interp.Value, error) {
	return in.GetItem(l.items(), key)
}

func versionListMembers() interp.Members {
	members := setMembers()
	members["concrete"] = interp.Field(func(l *versionList) interp.Value {
		if v, ok := l.Concrete(); ok {
			return version{v}
		}
		return interp.None
	})
	return members
}
