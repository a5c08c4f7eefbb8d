package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"net/url"
	"strings"

	"github.com/jlaffaye/ftp"

	"rcache/cache"
)

func (f *Fetcher) openFTP(ctx context.Context, u *url.URL, creds credentials, offset int64) (*reply, error) {
	user, err := f.userFor(u, u, creds)
	if err != nil {
		return nil, err
	}
	user = cmp.Or(user, url.UserPassword("anonymous", "anonymous@"))
	password, _ := user.Password()
	name := strings.TrimPrefix(u.Path, "/")
	if strings.ContainsAny(user.Username()+password+name, "\r\n") {
		return nil, errors.New("the URL holds a line break")
	}
	// Ending the session closes its connections, which also interrupts their reads.
	ctx, end := context.WithCancel(ctx)
	body, err := func() (*reply, error) {
		address := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "21"))
		server, err := ftp.Dial(address, ftp.DialWithDialFunc(f.ftpDialer(ctx, u.Hostname())))
		if err != nil {
			return nil, err
		}
		if err := server.Login(user.Username(), password); err != nil {
			return nil, err
		}
		return retrieve(server, name, offset, end)
	}()
	if err != nil {
		end()
		if status, ok := errors.AsType[*textproto.Error](err); ok && status.Code == ftp.StatusFileUnavailable {
			err = fmt.Errorf("%w (FTP %d)", cache.ErrNotFound, status.Code)
		}
	}
	return body, err
}

// ftpDialer connects to host only, whatever address the server names for its data.
func (f *Fetcher) ftpDialer(ctx context.Context, host string) func(network, address string) (net.Conn, error) {
	return func(network, address string) (net.Conn, error) {
		_, port, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		conn, err := f.network.Dial(ctx, network, net.JoinHostPort(host, port))
		if err != nil {
			return nil, noAnswer(err)
		}
		// The name may stand for several machines; the data must come from this one.
		host, _, _ = net.SplitHostPort(conn.RemoteAddr().String())
		context.AfterFunc(ctx, func() { conn.Close() })
		return conn, nil
	}
}

func retrieve(server *ftp.ServerConn, name string, offset int64, end func()) (*reply, error) {
	size, _ := server.FileSize(name) // Not every server tells.
	body, err := server.RetrFrom(name, uint64(max(offset, 0)))
	if err != nil && offset > 0 {
		offset = 0
		body, err = server.Retr(name)
	}
	if err != nil {
		return nil, err
	}
	return &reply{ReadCloser: ftpBody{body, end}, offset: offset, total: size}, nil
}

type ftpBody struct {
	io.Reader
	end func()
}

func (b ftpBody) Close() error {
	b.end()
	return nil
}
