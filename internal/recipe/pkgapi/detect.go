package pkgapi

import (
	"errors"
	"fmt"
	"slices"

	"rcache/internal/python/interp"
	"rcache/internal/python/regex"
	"rcache/spec"
)

// A Detector runs the code by which a recipe recognises its package on a system.
type Detector struct {
	// Libraries says that the recipe looks for libraries rather than programs.
	Libraries bool

	api      *API
	name     string
	class    *interp.Class
	patterns []*regex.Regexp
}

// A Detected is a package that a recipe recognised. Its prefix is "" unless the recipe names one.
type Detected struct {
	Spec     *spec.Spec
	Location spec.External
}

// Detector returns the detector of a recipe. The API must allow effects, as most recipes run what they find.
func (a *API) Detector(name string) (*Detector, error) {
	class, err := a.Class(name)
	if err != nil {
		return nil, err
	}
	d := &Detector{Libraries: class.Lookup("executables") == nil, api: a, name: name, class: class}
	attribute := "executables"
	if d.Libraries {
		attribute = "libraries"
	}
	patterns, err := a.words(class, attribute)
	if err != nil {
		return d, err
	}
	if len(patterns) == 0 {
		return d, fmt.Errorf("the recipe of %s names no executables or libraries to look for; "+
			"list it in packages.yaml instead", name)
	}
	for _, pattern := range patterns {
		compiled, err := regex.Compile(pattern, 0)
		if err != nil {
			return d, err
		}
		d.patterns = append(d.patterns, compiled)
	}
	return d, nil
}

// Wants reports whether a file name matches one of the recipe's patterns.
func (d *Detector) Wants(name string) bool {
	return slices.ContainsFunc(d.patterns, func(pattern *regex.Regexp) bool {
		match, err := pattern.Find(name)
		return err == nil && match != nil
	})
}

// call calls a method of the recipe's class, or returns otherwise if it has none.
func (d *Detector) call(method string, otherwise interp.Value, args ...interp.Value) (interp.Value, error) {
	if d.class.Lookup(method) == nil {
		return otherwise, nil
	}
	return d.api.in.CallMethod(d.class, method, args...)
}

// Detect asks the recipe what the wanted files of one folder are. It returns
// what the recipe accepts, and beside that the reasons for what it turns down.
func (d *Detector) Detect(dir string, files []string) ([]Detected, error) {
	defer d.api.enter()()
	candidates, err := d.candidates(dir, files)
	var found []Detected
	for _, candidate := range candidates {
		detected, refusal := d.accept(candidate)
		if err = errors.Join(err, refusal); refusal == nil {
			found = append(found, detected)
		}
	}
	return found, err
}

// candidates returns Specs made by from_detection.
func (d *Detector) candidates(dir string, files []string) ([]interp.Value, error) {
	in := d.api.in
	set, err := in.NewSet(interp.StrList(files).Items...)
	if err != nil {
		return nil, err
	}
	details, err := d.call("determine_spec_details", nil, interp.Str(dir), set)
	if details != nil || err != nil {
		return asList(details), err
	}
	kept, err := d.call("filter_detected_exes", set, interp.Str(dir), set)
	if err != nil {
		return nil, err
	}
	if files, err = in.Strings(kept); err != nil {
		return nil, err
	}
	versions, byVersion, err := d.groupByVersion(slices.Sorted(slices.Values(files)))
	if err != nil {
		return nil, err
	}
	var specs []interp.Value
	for _, version := range versions {
		more, err := d.describe(version, byVersion[version])
		if err != nil {
			return specs, err
		}
		specs = append(specs, more...)
	}
	return specs, nil
}

func asList(v interp.Value) []interp.Value {
	if list, ok := v.(*interp.List); ok {
		return list.Items
	}
	if interp.IsNone(v) {
		return nil
	}
	return []interp.Value{v}
}

// groupByVersion passes over files whose version the recipe fails to tell: patterns match many strangers.
func (d *Detector) groupByVersion(files []string) (versions []string, byVersion map[string][]string, err error) {
	byVersion = map[string][]string{}
	for _, file := range files {
		result, err := d.call("determine_version", nil, interp.Str(file))
		if interp.IsError(err, interp.FatalError) { // not the recipe's verdict
			return nil, nil, err
		}
		if err != nil || isFalse(result) {
			continue
		}
		if version, err := text(d.api.in, result); err == nil && version != "" {
			if byVersion[version] == nil {
				versions = append(versions, version)
			}
			byVersion[version] = append(byVersion[version], file)
		}
	}
	return versions, byVersion, nil
}

// describe takes what determine_variants gives: variants, variants with attributes, or a list of either.
func (d *Detector) describe(version string, files []string) ([]interp.Value, error) {
	result, err := d.call("determine_variants", interp.Str(""), interp.StrList(files), interp.Str(version))
	if err != nil {
		return nil, err
	}
	var specs []interp.Value
	for _, variants := range asList(result) {
		attributes := interp.NewDict()
		if pair, ok := variants.(interp.Tuple); ok && len(pair) == 2 {
			variants = pair[0]
			if dict, ok := pair[1].(*interp.Dict); ok {
				attributes = dict.Copy()
			}
		}
		options, err := text(d.api.in, variants)
		if err != nil {
			return specs, err
		}
		path, modules := attributes.GetStr("prefix"), attributes.GetStr("modules")
		attributes.DeleteStr("prefix")
		attributes.DeleteStr("modules")
		s, err := d.api.detectedSpec(d.name+"@"+version+" "+options, path, modules, attributes)
		if err != nil {
			return specs, err
		}
		specs = append(specs, s)
	}
	return specs, nil
}

// specFromDetection is Spec.from_detection.
func specFromDetection(in *interp.Interp, args interp.Args) (interp.Value, error) {
	var text string
	var path, modules interp.Value
	attributes := interp.Value(interp.NewDict())
	err := in.Unpack("from_detection", args, "spec_str", &text,
		"external_path?", &path, "external_modules?", &modules, "extra_attributes?", &attributes)
	if err != nil {
		return nil, err
	}
	return of(in).detectedSpec(text, path, modules, attributes)
}

func (a *API) detectedSpec(text string, path, modules, attributes interp.Value) (*specValue, error) {
	parsed, err := spec.Parse(text)
	if err != nil {
		return nil, err
	}
	s := a.abstract(parsed)
	for name, v := range map[string]interp.Value{
		"external_path": path, "external_modules": modules, "extra_attributes": attributes,
	} {
		if v != nil {
			s.attrs.SetStr(name, v)
		}
	}
	return s, nil
}

// accept lets the recipe veto a candidate, and converts it.
func (d *Detector) accept(candidate interp.Value) (Detected, error) {
	s, ok := candidate.(*specValue)
	if !ok {
		return Detected{}, fmt.Errorf("determine_spec_details gave a %s, not a Spec", interp.TypeName(candidate))
	}
	in, found := d.api.in, Detected{Spec: s.constraints()}
	if _, ok := found.Spec.Versions.Single(); !ok {
		return found, fmt.Errorf("%s does not have one version", found.Spec)
	}
	attributes, err := in.GetAttr(s, "extra_attributes")
	if err == nil {
		_, err = d.call("validate_detected_spec", nil, s, attributes)
	}
	if err != nil {
		return found, fmt.Errorf("%s: %w", found.Spec, err)
	}
	data, dataErr := toData(in, attributes)
	prefix, prefixErr := text(in, s.attrs.GetStr("external_path"))
	modules, modulesErr := oneOrMany(in, s.attrs.GetStr("external_modules"))
	found.Location = spec.External{Prefix: prefix, Modules: modules}
	found.Location.Attributes, _ = data.(map[string]any)
	return found, errors.Join(dataErr, prefixErr, modulesErr)
}
