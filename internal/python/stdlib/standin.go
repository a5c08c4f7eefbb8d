package stdlib

import (
	"os"

	py "rcache/internal/python/interp"
)

// A StandIn answers what Python code asks about its user, in place of this process. Programs that
// the code starts still get the real environment.
type StandIn struct {
	LookupEnv func(name string) (value string, isSet bool)
	// OnListing is called before code gets all the variables at once, which are those of the process.
	OnListing func()
	UID, GID  int
	Hostname  string
}

// ActAs makes a stand-in answer from now on. With nil, the process answers again.
func ActAs(in *py.Interp, user *StandIn) { *py.State[*StandIn](in) = user }

func standIn(in *py.Interp) *StandIn { return *py.State[*StandIn](in) }

// identityFunctions are those of the module os that give the user's numbers.
func identityFunctions() functions {
	number := func(own func() int, other func(*StandIn) int) func(call) (py.Value, error) {
		return func(c call) (py.Value, error) {
			if user := standIn(c.in); user != nil {
				return py.Int(other(user)), nil
			}
			return py.Int(own()), nil
		}
	}
	uid := func(user *StandIn) int { return user.UID }
	gid := func(user *StandIn) int { return user.GID }
	return functions{
		"getuid":  number(os.Getuid, uid),
		"geteuid": number(os.Geteuid, uid),
		"getgid":  number(os.Getgid, gid),
		"getegid": number(os.Getegid, gid),
	}
}

func hostname(c call) (py.Value, error) {
	if user := standIn(c.in); user != nil {
		return py.Str(user.Hostname), nil
	}
	return str(os.Hostname())
}
