package interp

import (
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// textMethod is a method that str and bytes share.
type textMethod func(in *Interp, s string, a Args) (Value, error)

func init() { StrType.Define(strMembers) }

func strMembers() Members {
	m := Members{
		"__new__":   Constructor(newStr),
		"maketrans": NewBuiltin("maketrans", makeTranslation),
	}
	methods := textMethods()
	maps.Copy(methods, map[string]textMethod{
		"format":       strFormat,
		"format_map":   strFormatMap,
		"encode":       codecMethod("encode", (*Interp).encode),
		"translate":    strTranslate,
		"casefold":     transform(func(s string) string { return strings.ToLower(upper(s)) }),
		"isdecimal":    allChars(unicode.IsDigit),
		"isnumeric":    allChars(unicode.IsNumber),
		"isprintable":  predicate(func(s string) bool { return onlyChars(s, unicode.IsPrint) }),
		"isidentifier": predicate(isIdentifier),
	})
	for name, method := range methods {
		m[name] = Method(func(in *Interp, s Str, a Args) (Value, error) {
			in.scan(len(s))
			return method(in, string(s), a)
		})
	}
	return withSlots(Str(""), m)
}

func textMethods() map[string]textMethod {
	isAlnum := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }
	return map[string]textMethod{
		"join":         strJoin,
		"replace":      strReplace,
		"split":        splitter("split", false),
		"rsplit":       splitter("rsplit", true),
		"splitlines":   strSplitLines,
		"partition":    partitioner(false),
		"rpartition":   partitioner(true),
		"strip":        stripper("strip", strings.TrimFunc),
		"lstrip":       stripper("lstrip", strings.TrimLeftFunc),
		"rstrip":       stripper("rstrip", strings.TrimRightFunc),
		"removeprefix": remover("removeprefix", strings.TrimPrefix),
		"removesuffix": remover("removesuffix", strings.TrimSuffix),
		"startswith":   affixTest("startswith", strings.HasPrefix),
		"endswith":     affixTest("endswith", strings.HasSuffix),
		"find":         finder("find", strings.Index, false),
		"rfind":        finder("rfind", strings.LastIndex, false),
		"index":        finder("index", strings.Index, true),
		"rindex":       finder("rindex", strings.LastIndex, true),
		"count":        strCount,
		"ljust":        justifier("ljust", func(int, int) int { return 0 }),
		"rjust":        justifier("rjust", func(gap, _ int) int { return gap }),
		"center":       justifier("center", func(gap, width int) int { return gap/2 + gap&width&1 }),
		"zfill":        strZeroFill,
		"expandtabs":   strExpandTabs,
		"lower":        transform(strings.ToLower),
		"upper":        transform(upper),
		"title":        transform(title),
		"capitalize":   transform(capitalize),
		"swapcase":     transform(func(s string) string { return strings.Map(swapCase, s) }),
		"isalpha":      allChars(unicode.IsLetter),
		"isdigit":      allChars(unicode.IsDigit),
		"isalnum":      allChars(isAlnum),
		"isspace":      allChars(isSpace),
		"isascii":      predicate(func(s string) bool { return onlyChars(s, isASCII) }),
		"islower":      predicate(func(s string) bool { return hasCase(s) && s == strings.ToLower(s) }),
		"isupper":      predicate(func(s string) bool { return hasCase(s) && s == upper(s) }),
		"istitle":      predicate(func(s string) bool { return hasCase(s) && s == title(s) }),
	}
}

func transform(fn func(string) string) textMethod {
	return func(in *Interp, s string, a Args) (Value, error) {
		if err := checkArity("method", a, 0); err != nil {
			return nil, err
		}
		return Str(fn(s)), in.Alloc(len(s), 1)
	}
}

func predicate(fn func(string) bool) textMethod {
	return func(_ *Interp, s string, a Args) (Value, error) { return Bool(fn(s)), checkArity("method", a, 0) }
}

func allChars(test func(rune) bool) textMethod {
	return predicate(func(s string) bool { return s != "" && onlyChars(s, test) })
}

func onlyChars(s string, test func(rune) bool) bool { return strings.TrimLeftFunc(s, test) == "" }
func isASCII(r rune) bool                           { return r < utf8.RuneSelf }

func isCased(r rune) bool   { return unicode.IsLower(r) || unicode.IsUpper(r) || unicode.IsTitle(r) }
func hasCase(s string) bool { return strings.ContainsFunc(s, isCased) }
func upper(s string) string { return strings.ReplaceAll(strings.ToUpper(s), "ß", "SS") }

func isIdentifier(s string) bool {
	first, _ := utf8.DecodeRuneInString(s)
	return (first == '_' || unicode.IsLetter(first)) && onlyChars(s, func(r rune) bool {
		return unicode.In(r, unicode.L, unicode.Nd, unicode.Mn, unicode.Mc, unicode.Pc)
	})
}

func swapCase(r rune) rune {
	if unicode.IsUpper(r) {
		return unicode.ToLower(r)
	}
	return unicode.ToUpper(r)
}

func title(s string) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		mapped := unicode.ToTitle(r)
		if inWord {
			mapped = unicode.ToLower(r)
		}
		inWord = isCased(r)
		return mapped
	}, s)
}

func capitalize(s string) string {
	i := offset(s, 1)
	return strings.ToTitle(s[:i]) + strings.ToLower(s[i:])
}

func strJoin(in *Interp, sep string, a Args) (Value, error) {
	iterable, err := oneArg("join", a)
	if err != nil {
		return nil, err
	}
	parts, err := in.Strings(iterable)
	if err != nil {
		return nil, err
	}
	size := 0
	for _, part := range parts {
		size += len(part) + len(sep)
	}
	if err := in.Alloc(size, 1); err != nil {
		return nil, err
	}
	return Str(strings.Join(parts, sep)), nil
}

func strReplace(in *Interp, s string, a Args) (Value, error) {
	var old, replacement string
	limit := -1
	if err := in.Unpack("replace", a, "old", &old, "new", &replacement, "count?", &limit); err != nil {
		return nil, err
	}
	if n := strings.Count(s, old); limit < 0 || n < limit {
		limit = n
	}
	if err := in.Alloc(len(s)+limit*len(replacement), 1); err != nil {
		return nil, err
	}
	return Str(strings.Replace(s, old, replacement, limit)), nil
}

func emptySeparator() error { return ValueError.Errorf("empty separator") }

// cut removes the first separator, or the last, and returns the text on its
// near side and on its far side.
func cut(s, sep string, fromRight bool) (near, far string, found bool) {
	if !fromRight {
		return strings.Cut(s, sep)
	}
	if i := strings.LastIndex(s, sep); i >= 0 {
		return s[i+len(sep):], s[:i], true
	}
	return s, "", false
}

// cutSpace is cut for a run of white space.
func cutSpace(s string, fromRight bool) (near, far string, found bool) {
	isWord := func(r rune) bool { return !isSpace(r) }
	if fromRight {
		far = strings.TrimRightFunc(s, isWord)
		near, far = s[len(far):], strings.TrimRightFunc(far, isSpace)
	} else {
		far = strings.TrimLeftFunc(s, isWord)
		near, far = s[:len(s)-len(far)], strings.TrimLeftFunc(far, isSpace)
	}
	return near, far, far != ""
}

func splitter(name string, fromRight bool) textMethod {
	return func(in *Interp, s string, a Args) (Value, error) {
		var sepArg Value = None
		limit := -1
		if err := in.Unpack(name, a, "sep?", &sepArg, "maxsplit?", &limit); err != nil {
			return nil, err
		}
		sep, explicit := AsStr(sepArg)
		switch {
		case explicit && sep == "":
			return nil, emptySeparator()
		case explicit:
		case sepArg != None:
			return nil, TypeError.Errorf("must be str or None, not %s", TypeName(sepArg))
		case fromRight:
			s = strings.TrimRightFunc(s, isSpace)
		default:
			s = strings.TrimLeftFunc(s, isSpace)
		}
		parts := NewList()
		for more := explicit || s != ""; more; limit-- {
			part := s
			switch {
			case limit == 0:
				more = false
			case explicit:
				part, s, more = cut(s, sep, fromRight)
			default:
				part, s, more = cutSpace(s, fromRight)
			}
			if err := parts.append(in, Str(part)); err != nil {
				return nil, err
			}
		}
		if fromRight {
			slices.Reverse(parts.Items)
		}
		return parts, nil
	}
}

func strSplitLines(in *Interp, s string, a Args) (Value, error) {
	return in.splitLines(s, a, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
}

func (in *Interp) splitLines(s string, a Args, breaks string) (Value, error) {
	var keepEnds bool
	if err := in.Unpack("splitlines", a, "keepends?", &keepEnds); err != nil {
		return nil, err
	}
	lines := NewList()
	for s != "" {
		end, next := len(s), len(s)
		if i := strings.IndexAny(s, breaks); i >= 0 {
			if end, next = i, i+offset(s[i:], 1); strings.HasPrefix(s[i:], "\r\n") {
				next++
			}
		}
		if keepEnds {
			end = next
		}
		if err := lines.append(in, Str(s[:end])); err != nil {
			return nil, err
		}
		s = s[next:]
	}
	return lines, nil
}

func partitioner(fromRight bool) textMethod {
	return func(in *Interp, s string, a Args) (Value, error) {
		var sep string
		if err := in.Unpack("partition", a, "sep", &sep); err != nil {
			return nil, err
		}
		if sep == "" {
			return nil, emptySeparator()
		}
		near, far, found := cut(s, sep, fromRight)
		if !found {
			sep = ""
		}
		if fromRight {
			near, far = far, near
		}
		return Tuple{Str(near), Str(sep), Str(far)}, nil
	}
}

func stripper(name string, trim func(string, func(rune) bool) string) textMethod {
	return func(in *Interp, s string, a Args) (Value, error) {
		var chars string
		if err := in.Unpack(name, Args{Pos: a.Pos}, "chars?", &chars); err != nil {
			return nil, err
		}
		unwanted := isSpace
		if len(a.Pos) > 0 && a.Pos[0] != None {
			unwanted = func(r rune) bool { return strings.ContainsRune(chars, r) }
		}
		return Str(trim(s, unwanted)), checkArity(name, a, len(a.Pos))
	}
}

func remover(name string, remove func(s, affix string) string) textMethod {
	return func(in *Interp, s string, a Args) (Value, error) {
		var affix string
		err := in.Unpack(name, a, "affix", &affix)
		return Str(remove(s, affix)), err
	}
}

// window is the part of a string that the start and end arguments select.
type window struct {
	text   string
	start  int
	exists bool // false if start is past end, where not even "" is found
}

// unpackSearch takes the arguments (what, start, end) of a search in s.
func (in *Interp) unpackSearch(name, s string, a Args, what any) (window, error) {
	var from, to Value
	if err := in.Unpack(name, a, "sub", what, "start?", &from, "end?", &to); err != nil || from == nil && to == nil {
		return window{text: s, exists: true}, err
	}
	length := Str(s).Len()
	start, end, _, err := (&Slice{Start: from, Stop: to}).bounds(in, length)
	if unclamped, _ := in.sliceIndex(from, 0); err != nil || start > end || unclamped > length {
		return window{}, err
	}
	return window{text: substring(s, length, start, end-start), start: start, exists: true}, nil
}

func affixTest(name string, has func(s, affix string) bool) textMethod {
	return func(in *Interp, s string, a Args) (Value, error) {
		var what Value
		w, err := in.unpackSearch(name, s, a, &what)
		if err != nil {
			return nil, err
		}
		options, ok := Unwrap(what).(Tuple)
		if !ok {
			options = Tuple{what}
		}
		for _, option := range options {
			affix, ok := AsStr(option)
			if !ok {
				return nil, TypeError.Errorf("%s first arg must be str or a tuple of str, not %s",
					name, TypeName(option))
			}
			if w.exists && has(w.text, affix) {
				return True, nil
			}
		}
		return False, nil
	}
}

func finder(name string, index func(s, sub string) int, mustFind bool) textMethod {
	return func(in *Interp, s string, a Args) (Value, error) {
		var sub string
		w, err := in.unpackSearch(name, s, a, &sub)
		if err != nil {
			return nil, err
		}
		if i := index(w.text, sub); i >= 0 && w.exists {
			return Int(w.start + Str(w.text[:i]).Len()), nil
		}
		if mustFind {
			return nil, ValueError.Errorf("substring not found")
		}
		return Int(-1), nil
	}
}

func strCount(in *Interp, s string, a Args) (Value, error) {
	var sub string
	w, err := in.unpackSearch("count", s, a, &sub)
	if !w.exists {
		return Int(0), err
	}
	return Int(strings.Count(w.text, sub)), err
}

// pad puts fill characters on both sides of s.
func (in *Interp) pad(s, fill string, left, right int) (string, error) {
	if err := in.Alloc(left+right, 2*len(fill)); err != nil {
		return "", err
	}
	return strings.Repeat(fill, left) + s + strings.Repeat(fill, right), in.Alloc(len(s), 1)
}

func shortfall(s string, width int) int { return max(0, max(width, 0)-Str(s).Len()) }

func justifier(name string, leftShare func(gap, width int) int) textMethod {
	return func(in *Interp, s string, a Args) (Value, error) {
		width, fill := 0, " "
		if err := in.Unpack(name, a, "width", &width, "fillchar?", &fill); err != nil {
			return nil, err
		}
		if Str(fill).Len() != 1 {
			return nil, TypeError.Errorf("The fill character must be exactly one character long")
		}
		gap := shortfall(s, width)
		left := leftShare(gap, width)
		return strResult(in.pad(s, fill, left, gap-left))
	}
}

func strZeroFill(in *Interp, s string, a Args) (Value, error) {
	var width int
	if err := in.Unpack("zfill", a, "width", &width); err != nil {
		return nil, err
	}
	sign, digits := cutSign(s)
	digits, err := in.pad(digits, "0", shortfall(s, width), 0)
	return Str(sign + digits), err
}

func strExpandTabs(in *Interp, s string, a Args) (Value, error) {
	size := 8
	if err := in.Unpack("expandtabs", a, "tabsize?", &size); err != nil {
		return nil, err
	}
	if err := in.Alloc(strings.Count(s, "\t"), size); err != nil {
		return nil, err
	}
	var b strings.Builder
	column := 0
	for char := range strings.SplitSeq(s, "") {
		switch char {
		case "\t":
			if char = ""; size > 0 {
				char = strings.Repeat(" ", size-column%size)
			}
			column += len(char)
		case "\n", "\r":
			column = 0
		default:
			column++
		}
		b.WriteString(char)
	}
	return Str(b.String()), in.Alloc(len(s), 1)
}

func makeTranslation(in *Interp, a Args) (Value, error) {
	table := NewDict()
	add := func(key, v Value) (err error) {
		if IsInstance(key, StrType) {
			if key, err = builtinOrd(in, key); err != nil {
				return err
			}
		}
		return table.Set(in, key, v)
	}
	if len(a.Pos) == 1 {
		return table, in.spreadMapping(a.Pos[0], add)
	}
	var from, to, deleted string
	if err := in.Unpack("maketrans", a, "x", &from, "y", &to, "z?", &deleted); err != nil {
		return nil, err
	}
	targets := []rune(to)
	if len(targets) != Str(from).Len() {
		return nil, ValueError.Errorf("the first two maketrans arguments must have equal length")
	}
	for i, r := range []rune(from + deleted) {
		var target Value = None
		if i < len(targets) {
			target = Int(targets[i])
		}
		if err := add(Int(r), target); err != nil {
			return nil, err
		}
	}
	return table, nil
}

func strTranslate(in *Interp, s string, a Args) (Value, error) {
	table, err := oneArg("translate", a)
	if err != nil {
		return nil, err
	}
	var b strings.Builder
	for _, r := range s {
		v, err := in.GetItem(table, Int(r))
		if IsError(err, LookupError) {
			v, err = Str(r), nil
		} else if err == nil && IsInstance(v, IntType) {
			v, err = builtinChr(in, v)
		}
		if err != nil {
			return nil, err
		}
		text, ok := AsStr(v)
		if !ok && v != None {
			return nil, TypeError.Errorf("character mapping must return integer, None or str")
		}
		if err := in.write(&b, text); err != nil {
			return nil, err
		}
	}
	return Str(b.String()), in.Step(len(s))
}
