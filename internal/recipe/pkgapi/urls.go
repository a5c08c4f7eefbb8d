package pkgapi

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/recipe/urlversion"
	"rcache/spec"
)

// urls lists the places from which a version may be downloaded, best first.
// With custom it also asks the recipe's own url_for_version.
func (c *declarations) urls(pkg interp.Value, v spec.Version, custom bool) ([]string, error) {
	a := c.api
	var urls []string
	add := func(url string) {
		if url != "" && !slices.Contains(urls, url) {
			urls = append(urls, url)
		}
	}
	own, _ := interp.AsStr(c.argsOf(v).get("url"))
	add(own)
	if custom && !interp.Is(pkg.Type().Lookup("url_for_version"), a.defaultURLForVersion) {
		url, err := a.callForText(pkg, "url_for_version", v)
		if err != nil {
			return nil, err
		}
		add(url)
	}
	patterns, list, err := c.classURLs(pkg)
	if err != nil {
		return nil, err
	}
	var templates []urlversion.Template
	for _, pattern := range append(patterns, list) {
		if t := c.template(pattern); t.Version != "" {
			templates = append(templates, t)
		}
	}
	if len(urls)+len(templates) == 0 {
		pattern := c.nearestURL(v)
		if len(patterns) > 0 {
			pattern = patterns[0]
		}
		if pattern == "" {
			return nil, noURLError.Errorf("the recipe of %s has no URL for version %s", c.Name, v)
		}
		templates = append(templates, c.template(pattern))
	}
	if len(templates) == 0 {
		return urls, nil
	}
	spelling, err := a.callForText(pkg, "url_version", v)
	for _, t := range templates {
		add(t.With(spelling))
	}
	return urls, err
}

// template parses a URL once for all the versions of a recipe.
func (c *declarations) template(url string) urlversion.Template {
	t, ok := c.templates[url]
	if !ok && url != "" {
		if c.templates == nil {
			c.templates = map[string]urlversion.Template{}
		}
		t = urlversion.Parse(url)
		c.templates[url] = t
	}
	return t
}

func (a *API) callForText(pkg interp.Value, method string, v spec.Version) (string, error) {
	result, err := a.in.CallMethod(pkg, method, version{v})
	if err != nil {
		return "", err
	}
	return text(a.in, result)
}

// attr reads an attribute of an instance, or returns nil. A class property, such
// as the URL that follows from pypi, is computed once for all versions.
func (c *declarations) attr(pkg interp.Value, name string) (interp.Value, error) {
	_, isFixed := c.class.Lookup(name).(*classProperty)
	if self, ok := pkg.(packageValue); !isFixed || !ok || self.Attrs.GetStr(name) != nil {
		return c.api.in.LookupAttr(pkg, name)
	}
	if v := c.computed.GetStr(name); v != nil {
		return v, nil
	}
	v, err := c.api.in.LookupAttr(pkg, name)
	if v != nil {
		c.computed.SetStr(name, v)
	}
	return v, err
}

// textAttr returns an attribute as text, or "" if it is absent or None.
func (c *declarations) textAttr(pkg interp.Value, name string) (string, error) {
	v, err := c.attr(pkg, name)
	if err != nil {
		return "", err
	}
	return text(c.api.in, v)
}

// classURLs reads the attributes url and urls, and list_url.
func (c *declarations) classURLs(pkg interp.Value) (urls []string, list string, err error) {
	for _, name := range []string{"url", "urls"} {
		v, err := c.attr(pkg, name)
		if err != nil {
			return nil, "", err
		}
		more, err := oneOrMany(c.api.in, v)
		if err != nil {
			return nil, "", err
		}
		urls = append(urls, slices.DeleteFunc(more, func(url string) bool { return url == "" })...)
	}
	list, err = c.textAttr(pkg, "list_url")
	return urls, list, err
}

// nearestURL returns the url= of the newest version up to v that has one, or else of the oldest after it.
func (c *declarations) nearestURL(v spec.Version) (nearest string) {
	var best spec.Version
	for i, declared := range c.Versions {
		url, ok := interp.AsStr(c.versionArgs[i].get("url"))
		if !ok {
			continue
		}
		w := declared.Version
		bestIsOlder, isOlder := best.Compare(v) <= 0, w.Compare(v) <= 0
		if nearest == "" || isOlder && (!bestIsOlder || w.Compare(best) > 0) || !bestIsOlder && w.Compare(best) < 0 {
			best, nearest = w, url
		}
	}
	return nearest
}

// joinURL appends paths to a URL. With resolve_href the last part of the base
// is a file, which they replace, unless it ends in a slash.
func joinURL(in *interp.Interp, args interp.Args) (interp.Value, error) {
	var base string
	var rest []interp.Value
	var href bool
	err := in.Unpack("join_url", args, "base", &base, "*components", &rest, "resolve_href?", &href, "**kwargs", nil)
	if err != nil {
		return nil, err
	}
	parts, err := in.Strings(interp.Tuple(rest))
	if err != nil {
		return nil, err
	}
	tail := strings.Join(parts, "/")
	if strings.Contains(tail, "://") {
		return interp.Str(tail), nil
	}
	u, err := url.Parse(base)
	if err != nil {
		return nil, interp.ValueError.Errorf("%w", err)
	}
	folder := u.EscapedPath()
	switch {
	case strings.HasPrefix(tail, "/"):
		folder = ""
	case href:
		folder, _ = path.Split(folder)
	}
	joined := path.Join("/", folder, tail)
	if strings.HasSuffix(tail, "/") && joined != "/" {
		joined += "/"
	}
	return interp.Str(u.Scheme + "://" + u.Host + joined), nil
}

func substituteVersion(in *interp.Interp, args interp.Args) (interp.Value, error) {
	var address string
	var version interp.Value
	if err := in.Unpack("substitute_version_in_url", args, "path", &address, "new_version", &version); err != nil {
		return nil, err
	}
	replacement, err := in.ToStr(version)
	return interp.Str(urlversion.Parse(address).With(replacement)), err
}
