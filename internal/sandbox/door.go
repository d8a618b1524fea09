package sandbox

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
)

// doorAddr is below the kernel's ephemeral range and is no server's default.
var doorAddr = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 29173}

// maxConns keeps one door from using up the service's file descriptors.
const maxConns = 512

// A Door accepts the connections that commands make to URL.
//
// Each command's supervisor listens on the sandbox's own loopback and hands
// the listening socket to the service over a unix socket pair. So a door has
// no address on the host, no file to clean up and no bytes to copy. In mode
// "none" it is a plain loopback listener.
type Door struct {
	net.Listener
	URL string
}

// Door returns a new door, for any number of commands. The caller closes it.
func (s *Sandbox) Door() (*Door, error) {
	var l net.Listener = &hub{conns: make(chan net.Conn), slots: make(chan struct{}, maxConns), closed: make(chan struct{})}
	if !s.isolated() {
		var err error
		if l, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return nil, fmt.Errorf("opening the sandbox's door: %w", err)
		}
	}
	return &Door{Listener: l, URL: "http://" + l.Addr().String()}, nil
}

// A hub joins the listeners of a door's running commands into one.
type hub struct {
	conns  chan net.Conn
	slots  chan struct{}
	closed chan struct{}
	once   sync.Once
}

func (h *hub) Addr() net.Addr { return doorAddr }

func (h *hub) Close() error {
	h.once.Do(func() { close(h.closed) })
	return nil
}

func (h *hub) Accept() (net.Conn, error) {
	select {
	case c := <-h.conns:
		return c, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

// feed passes on l's connections until ended or the door closes.
func (h *hub) feed(l *net.TCPListener, ended <-chan struct{}) {
	stop := make(chan struct{})
	go func() {
		select {
		case <-ended:
		case <-h.closed:
		}
		close(stop)
		l.Close()
	}()
	for {
		select {
		case h.slots <- struct{}{}:
		case <-stop:
			return
		}
		release := sync.OnceFunc(func() { <-h.slots })
		c, err := l.AcceptTCP()
		if err != nil {
			release()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			time.Sleep(50 * time.Millisecond) // out of descriptors, for now
			continue
		}
		select {
		case h.conns <- &doorConn{c, release}:
		case <-stop:
			c.Close()
			release()
		}
	}
}

type doorConn struct {
	*net.TCPConn
	release func()
}

func (c *doorConn) Close() error {
	c.release()
	return c.TCPConn.Close()
}
