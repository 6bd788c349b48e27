package web

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
)

var (
	globalV6 = netip.MustParsePrefix("2000::/3")
	nat64    = netip.MustParsePrefix("64:ff9b::/96")

	// special lists the ranges that package netip takes for global, but that do
	// not lead to the public internet.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this network
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier NAT and overlay networks
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's platform endpoint
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
		netip.MustParsePrefix("192.0.2.0/24"),     // documentation
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarking
		netip.MustParsePrefix("198.51.100.0/24"),  // documentation
		netip.MustParsePrefix("203.0.113.0/24"),   // documentation
		netip.MustParsePrefix("240.0.0.0/4"),      // reserved
		netip.MustParsePrefix("2001::/32"),        // Teredo, which wraps IPv4
		netip.MustParsePrefix("2001:db8::/32"),    // documentation
		netip.MustParsePrefix("2002::/16"),        // 6to4, which wraps IPv4
	}
)

// isPublic reports whether an address lies on the public internet.
func isPublic(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalV6.Contains(addr)) &&
		!slices.ContainsFunc(special, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// permits reports whether hostPort, as a URL spells it, may be reached at addr.
func (c Config) permits(hostPort string, addr netip.Addr) bool {
	host, _, _ := net.SplitHostPort(hostPort)
	return isPublic(addr) || slices.ContainsFunc(c.AllowPrivate, func(entry string) bool {
		if prefix, err := netip.ParsePrefix(entry); err == nil {
			return prefix.Contains(addr.Unmap())
		}
		return entry == "*" || strings.EqualFold(entry, hostPort) || strings.EqualFold(strings.Trim(entry, "[]"), host)
	})
}

// dial checks the very address that it is about to connect to, so neither a
// redirect nor a name that resolves differently the second time gets around it.
func (c Config) dial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	dialer := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(resolved); err != nil || !c.permits(hostPort, to.Addr()) {
			return fmt.Errorf("%s is not a public address; the user can allow it with the setting fetch-private", hostPort)
		}
		return nil
	}}
	return dialer.DialContext(ctx, network, hostPort)
}
