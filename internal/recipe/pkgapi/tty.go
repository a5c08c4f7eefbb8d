package pkgapi

import (
	"fmt"
	"strings"

	"rcache/internal/python/interp"
)

// message joins the arguments of a tty function: a headline and indented details.
func message(in *interp.Interp, args interp.Args) (string, error) {
	lines, err := in.ToStrs(args.Pos)
	return strings.Join(lines, "\n  "), err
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
