package upstream

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/http-activator/activator/routes"
)

// TLSConfig returns how to verify a backend, or nil if it speaks plain text.
// The roots serve where its route names no CA.
func TLSConfig(verify routes.BackendTLS, roots *x509.CertPool) *tls.Config {
	if verify.ServerName == "" {
		return nil
	}
	config := &tls.Config{ServerName: verify.ServerName, RootCAs: roots, MinVersion: tls.VersionTLS12}
	if verify.CA == "" {
		return config
	}
	// A CA that does not parse leaves the pool empty, and nothing verifies.
	config.RootCAs = x509.NewCertPool()
	config.RootCAs.AppendCertsFromPEM([]byte(verify.CA))
	if verify.AnyName {
		// crypto/tls cannot skip the name alone, so the chain is checked here.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state.PeerCertificates, config.RootCAs)
		}
	}
	return config
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
