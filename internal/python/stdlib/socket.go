package stdlib

import (
	"cmp"
	"net/netip"

	"golang.org/x/sys/unix"

	py "rcache/internal/python/interp"
	"rcache/internal/python/world"
)

// A socket can be bound, which is how recipes find a free port. It neither listens nor connects.
type socket struct{ fd int }

const closedSocket = -1

var socketType = py.NewType("socket.socket")

func init() { socketType.Define(socketMembers) }

func (*socket) Type() *py.Class { return socketType }

// defineSocket asks no name server, so getfqdn is only the host's own name.
func defineSocket(m module) {
	m.functions(functions{"gethostname": hostname, "getfqdn": hostname})
	m.ints(map[string]int{"AF_INET": unix.AF_INET, "SOCK_STREAM": unix.SOCK_STREAM, "SOCK_DGRAM": unix.SOCK_DGRAM})
	m.classes(socketType)
}

func newSocket(c call) (py.Value, error) {
	family, kind := unix.AF_INET, unix.SOCK_STREAM
	if err := c.effect("family?", &family, "type?", &kind); err != nil {
		return nil, err
	}
	if family != unix.AF_INET {
		return nil, notProvided("sockets other than AF_INET")
	}
	if err := world.Doubt("it opens a socket"); err != nil {
		return nil, err
	}
	fd, err := unix.Socket(family, kind, 0)
	if err != nil {
		return nil, err
	}
	unix.CloseOnExec(fd)
	return &socket{fd}, nil
}

func (s *socket) bind(c call, address []py.Value) (py.Value, error) {
	var host string
	var port int
	if err := c.with(address...).unpack("host", &host, "port", &port); err != nil {
		return nil, err
	}
	ip, _ := netip.ParseAddr(cmp.Or(map[string]string{"": "0.0.0.0", "localhost": "127.0.0.1"}[host], host))
	if !ip.Is4() {
		return nil, notProvided("the address of the host " + host)
	}
	return nil, unix.Bind(s.fd, &unix.SockaddrInet4{Addr: ip.As4(), Port: port})
}

func (s *socket) name(call) (py.Value, error) {
	address, err := unix.Getsockname(s.fd)
	bound, ok := address.(*unix.SockaddrInet4)
	if !ok {
		return nil, err
	}
	return py.Tuple{py.Str(netip.AddrFrom4(bound.Addr).String()), py.Int(bound.Port)}, nil
}

func (s *socket) close(call) (py.Value, error) {
	fd := s.fd
	if fd == closedSocket {
		return nil, nil
	}
	s.fd = closedSocket
	return nil, unix.Close(fd)
}

func socketMembers() py.Members {
	return merge(py.Members{"__new__": constructor("socket.socket", newSocket)}, methods[*socket]{
		"bind":        unaryMethod("address", (*socket).bind),
		"getsockname": (*socket).name,
		"close":       (*socket).close,
		"__enter__":   func(s *socket, _ call) (py.Value, error) { return s, nil },
		"__exit__":    (*socket).close,
	}.members(), lacking("socket", "accept connect connect_ex fileno listen recv send sendall setsockopt settimeout"))
}
