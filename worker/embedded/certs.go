package embedded

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"github.com/harness/harness/internal/home"
)

const (
	year         = 365 * 24 * time.Hour
	certLifetime = 10 * year
	// renewBefore exceeds any likely uptime, as renewal happens at a start.
	renewBefore = 5 * year
)

// ensureCertificates issues new certificates if those in dir are missing,
// damaged or past half their life.
func ensureCertificates(dir home.Dir, now time.Time) error {
	if validAt(dir, now) && validAt(dir, now.Add(renewBefore)) {
		return nil
	}
	// The authority's key is never saved, so it signs this one certificate only.
	caKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	ca := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "harness authority"},
		NotBefore:             now.Add(-24 * time.Hour),
		NotAfter:              now.Add(certLifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	cert := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "harness"},
		NotBefore:   ca.NotBefore,
		NotAfter:    ca.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		DNSNames:    []string{home.ServerName},
		IPAddresses: []net.IP{net.ParseIP(loopback)},
	}
	caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	if err != nil {
		return err
	}
	certDER, err := x509.CreateCertificate(rand.Reader, cert, ca, key.Public(), caKey)
	if err != nil {
		return err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	for path, block := range map[string]*pem.Block{
		dir.CAPath():   {Type: "CERTIFICATE", Bytes: caDER},
		dir.CertPath(): {Type: "CERTIFICATE", Bytes: certDER},
		dir.KeyPath():  {Type: "PRIVATE KEY", Bytes: keyDER},
	} {
		if err := home.WriteFile(path, pem.EncodeToMemory(block)); err != nil {
			return err
		}
	}
	return nil
}

func validAt(dir home.Dir, t time.Time) bool {
	config, err := dir.TLS()
	if err != nil {
		return false
	}
	cert, err := x509.ParseCertificate(config.Certificates[0].Certificate[0])
	if err == nil {
		_, err = cert.Verify(x509.VerifyOptions{Roots: config.RootCAs, CurrentTime: t})
	}
	return err == nil
}
