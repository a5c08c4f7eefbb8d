// Package proxy is the HTTP and HTTPS proxy of one build. It ends each tunnel itself, so its handler sees all requests.
//
// The proxy runs in the parent, which has the network and the key. The build's process makes the listening
// socket, since only it is inside the sandbox's network, and hands that over.
package proxy

import (
	"bufio"

	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Port is the same for all builds. A tool's settings then differ only by [NewHost], which is easy to find in them.
const Port = "48613"

// NewHost returns an address on loopback that no other build is likely to have.
func NewHost() string {
	part := func() int { return 100 + rand.IntN(155) }
	return fmt.Sprintf("127.%d.%d.%d", part(), part(), part())
}

// Offer is called in the build's process. It listens at host, and sends the socket through the parent's.
func Offer(toParent int, host string) error {
	listener, err := net.Listen("tcp4", net.JoinHostPort(host, Port))
	if err != nil {
		return fmt.Errorf("listen for the build's downloads: %w", err)
	}
	defer listener.Close()
	file, err := listener.(*net.TCPListener).File()
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Sendmsg(toParent, []byte{0}, unix.UnixRights(int(file.Fd())), nil, 0)
}

// A Proxy serves one build.
type Proxy struct {
	// ChildsEnd is the socket for [Offer]. The child sees its end when the Proxy is closed, or its process dies.
	ChildsEnd *os.File

	ownEnd    *net.UnixConn
	authority *Authority
	handler   http.Handler
	server    *http.Server
	tunnels   tunnels

	// serving is held for reading by each request, so that Close can wait for them.
	serving  sync.RWMutex
	isClosed bool
}

// Start serves as soon as the child has made its offer. Each request that handler gets has an absolute URL.
func Start(authority *Authority, handler http.Handler) (*Proxy, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	own := os.NewFile(uintptr(ends[0]), "proxy")
	defer own.Close()
	p := &Proxy{ChildsEnd: os.NewFile(uintptr(ends[1]), "parent"), authority: authority, handler: handler}
	connection, err := net.FileConn(own)
	if err != nil {
		p.ChildsEnd.Close()
		return nil, err
	}
	p.ownEnd = connection.(*net.UnixConn)
	p.tunnels = tunnels{make(chan net.Conn), make(chan struct{}), new(sync.Once)}
	p.server = &http.Server{Handler: http.HandlerFunc(p.serve), ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = p.server.Serve(p.tunnels) }() // it ends with Close
	go func() {
		if listener, err := p.receiveListener(); err == nil { // if not, the child has failed and says why
			_ = p.server.Serve(listener)
		}
	}()
	return p, nil
}

func (p *Proxy) receiveListener() (net.Listener, error) {
	const descriptorSize = 4
	control := make([]byte, unix.CmsgSpace(descriptorSize))
	_, size, _, _, err := p.ownEnd.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) != 1 {
		return nil, errors.New("no socket was offered")
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(descriptors[0]), "listener")
	defer file.Close()
	return net.FileListener(file)
}

// Close ends all connections, and waits for the handlers that are running.
func (p *Proxy) Close() {
	p.ChildsEnd.Close()
	p.ownEnd.Close()
	p.server.Close()
	p.tunnels.Close()
	p.serving.Lock()
	defer p.serving.Unlock()
	p.isClosed = true
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		p.openTunnel(w, r)
		return
	}
	p.serving.RLock()
	defer p.serving.RUnlock()
	if p.isClosed {
		return
	}
	if !r.URL.IsAbs() {
		r.URL.Scheme = "http"
		r.URL.Host = r.Host
	}
	usualPort := ":80"
	if r.TLS != nil {
		r.URL.Scheme = "https"
		usualPort = ":443"
	}
	r.URL.Host = strings.TrimSuffix(strings.ToLower(r.URL.Host), usualPort)
	r.URL.User = nil
	p.handler.ServeHTTP(w, r)
}

// tlsHandshake is the first byte that a TLS client sends.
const tlsHandshake = 0x16

// openTunnel hands the connection back to the server, which then reads the requests inside it.
func (p *Proxy) openTunnel(w http.ResponseWriter, r *http.Request) {
	raw, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(raw, "HTTP/1.1 200 OK\r\n\r\n") // a failure shows in the next read
	first, err := buffered.Peek(1)
	if err != nil {
		raw.Close()
		return
	}
	var tunnel net.Conn = bufferedConn{raw, buffered.Reader}
	// Some clients ask for a tunnel for plain HTTP too.
	if first[0] == tlsHandshake {
		issue := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.authority.issue(r.URL.Hostname()) }
		tunnel = tls.Server(tunnel, &tls.Config{GetCertificate: issue})
	}
	select {
	case p.tunnels.opened <- tunnel:
	case <-p.tunnels.closed:
		tunnel.Close()
	}
}

// A bufferedConn gives what was read ahead before the rest.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// tunnels is a listener for connections that exist already.
type tunnels struct {
	opened  chan net.Conn
	closed  chan struct{}
	closing *sync.Once
}

func (t tunnels) Accept() (net.Conn, error) {
	select {
	case tunnel := <-t.opened:
		return tunnel, nil
	case <-t.closed:
		return nil, net.ErrClosed
	}
}

func (t tunnels) Close() error {
	t.closing.Do(func() { close(t.closed) })
	return nil
}

func (tunnels) Addr() net.Addr { return &net.TCPAddr{} }
