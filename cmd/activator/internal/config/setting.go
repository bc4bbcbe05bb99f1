package config

import (
	"crypto/x509"
	"html/template"
	"strconv"
	"time"

	"github.com/http-activator/activator/activator"
	"github.com/http-activator/activator/routes"
)

// kind is the word that stands for a flag's value in the help.
type kind string

const (
	kindAddress  kind = "ADDR"
	kindBool     kind = "bool"
	kindCount    kind = "N"
	kindDuration kind = "DURATION"
	kindFile     kind = "FILE"
	kindFolder   kind = "DIR"
	kindMode     kind = "MODE"
	kindRules    kind = "JSON"
	kindSize     kind = "SIZE"
)

// Setting is one setting of the whole activator, in the file and as a flag.
type Setting struct {
	Key, Flag string
	usage     string
	kind      kind
	binding
}

// binding ties a Setting to its field of a Config.
type binding struct {
	apply func(c *Config, text string) error
	// Show returns the value as people write it.
	Show func(c *Config) string
}

func bind[T any](field func(*Config) *T, parse func(string) (T, error), format func(T) string) binding {
	return binding{
		apply: func(c *Config, text string) error {
			value, err := parse(text)
			if err == nil {
				*field(c) = value
			}
			return err
		},
		Show: func(c *Config) string { return format(*field(c)) },
	}
}

// Settings lists every setting of the whole activator.
func Settings() []Setting {
	return append([]Setting{
		{"listen", "listen", "where requests arrive", kindAddress,
			bind(func(c *Config) *string { return &c.Listen }, parseListen, asText)},
		{"admin", "admin", "where health, metrics and status are served, or off", kindAddress,
			bind(func(c *Config) *string { return &c.Admin }, parseAdmin, asText)},
		{"forwardedHeaders", "forwarded-headers", "what becomes of X-Forwarded-* and Forwarded: keep, append or replace", kindMode,
			bind(func(c *Config) *activator.ForwardedHeaders { return &c.Settings.ForwardedHeaders }, parseForwardedHeaders, asText)},
		{"accessLog", "access-log", "log a line for each request", kindBool,
			bind(func(c *Config) *bool { return &c.Settings.AccessLog }, parseBool, strconv.FormatBool)},
		{"waitingPage", "waiting-page", "an HTML template to use as the waiting page", kindFile,
			bind(func(c *Config) **template.Template { return &c.Settings.WaitingPage }, loadWaitingPage, unshown)},
		{"tls.certFile", "tls-cert-file", "a PEM certificate, with which the main listener accepts TLS", kindFile,
			bind(func(c *Config) *string { return &c.CertFile }, parsePath, asText)},
		{"tls.keyFile", "tls-key-file", "the certificate's PEM key", kindFile,
			bind(func(c *Config) *string { return &c.KeyFile }, parsePath, asText)},
		{"backendCA", "backend-ca", "PEM certificates that verify TLS backends, in place of the system's", kindFile,
			bind(func(c *Config) **x509.CertPool { return &c.BackendRoots }, loadRoots, unshown)},
	}, limitSettings()...)
}

func limitSettings() []Setting {
	return []Setting{
		{"limits.maxHeld", "max-held-total", "most requests held, over all services", kindCount,
			bind(func(c *Config) *int { return &c.Settings.Limits.MaxHeld }, routes.ParseCount, strconv.Itoa)},
		{"limits.memory", "memory", "held bodies kept in memory; the rest goes to disk", kindSize,
			bind(func(c *Config) *int64 { return &c.Settings.Limits.Memory }, routes.ParseSize, routes.FormatSize)},
		{"limits.disk", "disk", "held bodies kept on disk", kindSize,
			bind(func(c *Config) *int64 { return &c.Settings.Limits.Disk }, routes.ParseSize, routes.FormatSize)},
		{"limits.spoolDir", "spool-dir", "where held bodies go on disk", kindFolder,
			bind(func(c *Config) *string { return &c.Settings.Limits.SpoolDir }, parsePath, asText)},
		{"limits.maxHeader", "max-header", "largest head of a request or a response", kindSize,
			bind(func(c *Config) *int { return &c.Settings.Limits.MaxHeader }, parseHeaderSize, formatHeaderSize)},
		{"limits.headerTimeout", "header-timeout", "longest time that a client may take over a request's head", kindDuration,
			bind(func(c *Config) *time.Duration { return &c.Settings.Limits.HeaderTimeout }, routes.ParseDuration, routes.FormatDuration)},
		{"limits.stallTimeout", "stall-timeout", "longest time that a client may stall an upload or a download", kindDuration,
			bind(func(c *Config) *time.Duration { return &c.Settings.Limits.StallTimeout }, routes.ParseDuration, routes.FormatDuration)},
		{"limits.keepAliveTimeout", "keep-alive-timeout", "how long a client's connection stays open without a request", kindDuration,
			bind(func(c *Config) *time.Duration { return &c.Settings.Limits.KeepAliveTimeout }, routes.ParseDuration, routes.FormatDuration)},
	}
}
