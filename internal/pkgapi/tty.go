package pkgapi

import (
	"fmt"
	"strings"

	"rcache/internal/python/interp"
)

// message joins the arguments of a tty function: a headline and indented details.
func message(in *interp.Interp, args interp.Args) (string, error) {
	lines := make([]string, len(args.Pos))
	for i, arg := range args.Pos {
		var err error
		if lines[i], err = in.ToStr(arg); err != nil {
			return "", err
		}
	}
	return strings.Join(lines, "\n  "), nil
}

func (a *API) printer(label string) interp.Func {
	return func(in *interp.Interp, args interp.Args) (interp.Value, error) {
		msg, err := message(in, args)
		if err == nil && a.Log != nil {
			_, err = fmt.Fprintf(a.Log, "==> %s%s\n", label, msg)
		}
		return nil, err
	}
}

func die(in *interp.Interp, args interp.Args) (interp.Value, error) {
	msg, err := message(in, args)
	if err != nil {
		return nil, err
	}
	return nil, interp.SystemExit.Errorf("%s", msg)
}
