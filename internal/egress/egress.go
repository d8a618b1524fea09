// Package egress is the HTTP proxy through which a sandbox reaches the network.
//
// It lets through the package registries that the service's own toolchains are
// configured for, the operator's allowed hosts, and what a visit's [Rules]
// add. A host is resolved only once it is allowed, and the address that was
// checked is the one dialled. Only a host that the operator named exactly may
// have a private address.
//
// Tools inside keep each registry's real URL, so lock files come out as they
// would on the host. Credentials stay outside: for a registry that has some,
// the proxy ends the tunnel itself, with a certificate from a throwaway
// authority that only the sandbox trusts, and adds them to reads. A registry on
// the host's loopback appears at the same port on the sandbox's. Go, whose
// go.sum holds no URL, is served under /registry/ instead, so that the storage
// hosts to which its proxies redirect need not be opened.
package egress

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"time"
)

// Config is the operator's side of the proxy.
type Config struct {
	// AllowHosts holds "host", "host:port" or "*.suffix". Without a port, an
	// entry means ports 80 and 443.
	AllowHosts []string
	// Env is the service's environment. It leads to the toolchains' registries
	// and holds the host's own proxy and CA settings.
	Env []string
	// Dial and Resolve default to the system's.
	Dial    func(ctx context.Context, network, addr string) (net.Conn, error)
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
}

// A Proxy holds what all visits share. It is safe for concurrent use.
type Proxy struct {
	settings
	allowed  []pattern
	upstream upstream
	own      []netip.Addr // this machine's addresses, which may look public
	dial     func(ctx context.Context, network, addr string) (net.Conn, error)
	resolve  func(ctx context.Context, host string) ([]netip.Addr, error)
	client   *tls.Config              // for hosts that the proxy itself speaks TLS to
	servers  map[endpoint]*tls.Config // for registries whose tunnels it ends
	trust    []string                 // the sandbox's CA variables
}

// New reads the toolchains' settings. It starts no program and uses no network.
func New(cfg Config) (*Proxy, error) { return newProxy(cfg, "/etc") }

func newProxy(cfg Config, etc string) (*Proxy, error) {
	p := &Proxy{dial: cfg.Dial, resolve: cfg.Resolve}
	if p.dial == nil {
		p.dial = (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	}
	if p.resolve == nil {
		p.resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	for _, entry := range cfg.AllowHosts {
		allowed, ok := parsePattern(entry)
		if !ok {
			return nil, fmt.Errorf("reading allowed hosts: %q is not host, host:port or *.suffix", entry)
		}
		p.allowed = append(p.allowed, allowed)
		if at := (endpoint{allowed.host, allowed.port}); at.loopback() && at.port != 0 && !allowed.wildcard {
			p.loopback = append(p.loopback, at)
		}
	}
	if err := p.load(cfg.Env, etc); err != nil {
		return nil, fmt.Errorf("reading the toolchains' settings: %w", err)
	}
	for _, u := range p.registries {
		at, _ := endpointOf(u)
		p.allowed = append(p.allowed, pattern{host: at.host, port: at.port})
	}
	if err := p.findUpstream(); err != nil {
		return nil, err
	}
	if err := p.prepareTLS(); err != nil {
		return nil, fmt.Errorf("preparing certificates: %w", err)
	}
	addrs, _ := net.InterfaceAddrs() // a hardened unit may forbid asking
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			p.own = append(p.own, prefix.Addr())
		}
	}
	return p, nil
}

// Secrets returns the registry and proxy credentials found, for redaction.
func (p *Proxy) Secrets() []string {
	secrets := slices.Compact(slices.Sorted(slices.Values(p.secrets)))
	return slices.DeleteFunc(secrets, func(s string) bool { return s == "" })
}

// configured reports whether the operator named exactly this host and port.
func (p *Proxy) configured(at endpoint) bool {
	return slices.ContainsFunc(p.allowed, func(a pattern) bool { return !a.wildcard && a.matches(at) })
}

// inRegistry reports whether u lies under a registry's URL.
func (p *Proxy) inRegistry(u *url.URL) bool {
	return slices.ContainsFunc(p.registries, func(base *url.URL) bool { return under(u, base) })
}
