package stdlib

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	py "rcache/internal/python/interp"
	"rcache/internal/python/syntax"
)

func defineTime(m module) {
	now := returning(func() (py.Value, error) { return seconds(time.Now()), nil })
	m.functions(functions{
		"time": now, "monotonic": now, "perf_counter": now,
		"strftime": unary("format", func(_ call, format string) (py.Value, error) {
			return str(strftime(time.Now(), format, true))
		}),
		"sleep": effectful(unary("seconds", func(c call, s float64) (py.Value, error) {
			select {
			case <-time.After(time.Duration(s * float64(time.Second))):
				return nil, nil
			case <-c.in.Context.Done():
				return nil, py.Interrupted.Errorf("%w", c.in.Context.Err())
			}
		})),
	})
}

// moment is a date or a datetime. It has no time zone; its fields are held as if in UTC.
type moment struct {
	class *py.Class
	time.Time
}

var (
	dateType     = py.NewType("datetime.date")
	datetimeType = py.NewType("datetime.datetime", dateType)
)

func init() {
	dateType.Define(func() py.Members { return momentMembers(dateType) })
	datetimeType.Define(func() py.Members { return momentMembers(datetimeType) })
}

func defineDatetime(m module) { m.classes(dateType, datetimeType) }

func newMoment(class *py.Class, t time.Time) moment {
	_, offset := t.Zone()
	t = t.UTC().Add(time.Duration(offset) * time.Second).Truncate(time.Microsecond)
	if class == dateType {
		t = t.Truncate(24 * time.Hour)
	}
	return moment{class, t}
}

func (m moment) Type() *py.Class { return m.class }

func (m moment) iso(separator string) string {
	switch {
	case m.class == dateType:
		return m.Time.Format(time.DateOnly)
	case m.Nanosecond() == 0:
		return m.Time.Format(time.DateOnly + separator + time.TimeOnly)
	}
	return m.Time.Format(time.DateOnly + separator + time.TimeOnly + ".000000")
}

func (m moment) Str(*py.Interp) (string, error) { return m.iso(" "), nil }

func (m moment) Format(_ *py.Interp, format string) (string, error) {
	if format == "" {
		return m.iso(" "), nil
	}
	return strftime(m.Time, format, false)
}

func (m moment) Hash(*py.Interp) (uint64, error) { return py.HashString(m.iso("")), nil }

func (m moment) Compare(_ *py.Interp, op syntax.Op, other py.Value) (py.Value, error) {
	if o, ok := other.(moment); ok && o.class == m.class {
		return py.Ordered(op, m.Time.Compare(o.Time)), nil
	}
	return py.NotImplemented, nil
}

func momentMembers(class *py.Class) py.Members {
	now := builtin("now", returning(func() (py.Value, error) { return newMoment(class, time.Now()), nil }))
	fields := getters[moment]{}
	for name, get := range map[string]func(moment) int{
		"year": moment.Year, "month": func(m moment) int { return int(m.Month()) }, "day": moment.Day,
		"hour": moment.Hour, "minute": moment.Minute, "second": moment.Second,
	} {
		fields[name] = func(m moment) py.Value { return py.Int(get(m)) }
	}
	others := lacking(class.Name, "timestamp replace weekday timetuple time microsecond tzinfo astimezone")
	strptimeMethod := func(_ call, text, format string) (py.Value, error) {
		t, err := strptime(text, format)
		return newMoment(class, t), err
	}
	return merge(fields.members(), others, py.Members{
		"now":      now,
		"today":    now,
		"strptime": builtin("strptime", binary("date_string", "format", strptimeMethod)),
		"__new__": constructor(class.Name, func(c call) (py.Value, error) {
			var year, month, day, hour, minute, second int
			if err := c.unpack("year", &year, "month", &month, "day", &day,
				"hour?", &hour, "minute?", &minute, "second?", &second); err != nil {
				return nil, err
			}
			text := fmt.Sprintf("%04d %d %d %d %d %d", year, month, day, hour, minute, second)
			t, err := strptime(text, "%Y %m %d %H %M %S")
			return newMoment(class, t), err
		}),
	}, methods[moment]{
		"date":      func(m moment, _ call) (py.Value, error) { return newMoment(dateType, m.Time), nil },
		"isoformat": func(m moment, _ call) (py.Value, error) { return py.Str(m.iso("T")), nil },
		"strftime": unaryMethod("format", func(m moment, _ call, format string) (py.Value, error) {
			return str(strftime(m.Time, format, false))
		}),
	}.members())
}

// layoutFor returns Go's layout for a directive of strftime, or "".
func layoutFor(directive string) string {
	return map[string]string{
		"Y": "2006", "y": "06", "m": "01", "d": "02", "e": "_2", "j": "002",
		"b": "Jan", "B": "January", "a": "Mon", "A": "Monday",
		"H": "15", "I": "03", "M": "04", "S": "05", "p": "PM", "F": time.DateOnly, "T": time.TimeOnly, "c": time.ANSIC,
		"-m": "1", "-d": "2", "Z": "MST", "z": "-0700",
	}[directive]
}

// directives calls visit with each directive of a format and the text before it.
// The last call has an empty directive.
func directives(format string, visit func(before, directive string)) error {
	for {
		before, rest, found := strings.Cut(format, "%")
		if !found {
			visit(before, "")
			return nil
		}
		size := 1
		if strings.HasPrefix(rest, "-") {
			size++
		}
		directive := rest[:min(size, len(rest))]
		if format = rest[len(directive):]; directive == "%" {
			before, directive = before+"%", ""
		} else if layoutFor(directive) == "" {
			return notProvided("the time format %" + directive)
		}
		visit(before, directive)
	}
}

func strftime(t time.Time, format string, zoned bool) (string, error) {
	var b strings.Builder
	err := directives(format, func(before, directive string) {
		if b.WriteString(before); zoned || !strings.EqualFold(directive, "z") {
			b.WriteString(t.Format(layoutFor(directive)))
		}
	})
	return b.String(), err
}

// scanFor returns what strptime takes for a directive, and the layout that reads that.
func scanFor(directive string) (pattern, layout string) {
	switch directive = strings.TrimPrefix(directive, "-"); directive {
	case "m", "I":
		pattern = `1[0-2]|0?[1-9]`
	case "d", "e":
		pattern = `3[01]|[12]\d|0?[1-9]`
	case "H":
		pattern = `2[0-3]|[01]?\d`
	case "M", "S":
		pattern = `[0-5]?\d`
	case "Y", "y", "j":
		return fmt.Sprintf(`\d{%d}`, len(layoutFor(directive))), layoutFor(directive)
	case "b", "B", "a", "A", "p", "Z":
		pattern = `[A-Za-z]+`
	default:
		pattern = `.+`
	}
	return pattern, strings.TrimPrefix(layoutFor(directive), "0") // Python takes one digit too.
}

// strptime cuts the fields out first, as Go would take some of the text between them for a layout.
func strptime(text, format string) (time.Time, error) {
	expr, layouts := "", []string{"2006"}
	err := directives(format, func(before, directive string) {
		expr += strings.ReplaceAll(regexp.QuoteMeta(before), " ", `\s+`)
		if directive != "" {
			pattern, layout := scanFor(directive)
			expr, layouts = expr+"("+pattern+")", append(layouts, layout)
		}
	})
	if err != nil {
		return time.Time{}, err
	}
	if re, err := regexp.Compile("^" + expr + "$"); err == nil {
		if fields := re.FindStringSubmatch(text); fields != nil {
			fields[0] = "1900"
			if t, err := time.Parse(strings.Join(layouts, "|"), strings.Join(fields, "|")); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, py.ValueError.Errorf("time data '%s' does not match format '%s'", text, format)
}
