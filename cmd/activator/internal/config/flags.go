package config

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/http-activator/activator/routes"
)

// policyFlags describes the per-service settings that make sense for all
// services at once. Each flag has the name of the setting's annotation.
var policyFlags = map[string]struct {
	usage string
	kind  kind
}{
	"holdTimeout":       {"longest wait for a ready endpoint", kindDuration},
	"responseTimeout":   {"longest wait from request sent to response header", kindDuration},
	"maxHeld":           {"most requests held for one service", kindCount},
	"maxBody":           {"largest body that is held", kindSize},
	"replayConcurrency": {"replays in flight per ready endpoint", kindCount},
	"idleAfter":         {"quiet time before a service is scaled to zero", kindDuration},
	"waitingPageAfter":  {"how long a browser is held before it gets the waiting page", kindDuration},
	"noWake":            {`requests that wake nothing, such as [{"path":"/healthz"}]`, kindRules},
	"protocol":          {"how HTTP/2 requests are sent on: auto, http1 or http2", kindMode},
}

// Flags are the settings given on the command line. They are kept as text, to
// be applied over each new version of the file. A nil Flags has none.
type Flags struct {
	values []*flagValue
}

// AddFlags adds a flag for each setting, with its default taken from base.
func AddFlags(set *pflag.FlagSet, base Config) *Flags {
	f := &Flags{}
	for _, setting := range Settings() {
		f.add(set, setting.usage, &flagValue{name: setting.Flag, kind: setting.kind, text: setting.Show(&base),
			apply: func(c *Config, _ *routes.Policy, text string) error { return setting.apply(c, text) }})
	}
	for _, setting := range routes.Settings() {
		if flag, ok := policyFlags[setting.Key]; ok {
			f.add(set, flag.usage, &flagValue{name: setting.Annotation, kind: flag.kind, text: setting.Default,
				apply: func(_ *Config, defaults *routes.Policy, text string) error { return setting.Apply(defaults, text) }})
		}
	}
	return f
}

func (f *Flags) add(set *pflag.FlagSet, usage string, value *flagValue) {
	f.values = append(f.values, value)
	if flag := set.VarPF(value, value.name, "", usage); value.kind == kindBool {
		flag.NoOptDefVal = "true"
	}
}

func (f *Flags) apply(c *Config, defaults *routes.Policy) error {
	if f == nil {
		return nil
	}
	var faults []error
	for _, value := range f.values {
		if !value.given {
			continue
		}
		if err := value.apply(c, defaults, value.text); err != nil {
			faults = append(faults, fmt.Errorf("--%s: %w", value.name, err))
		}
	}
	return errors.Join(faults...)
}

type flagValue struct {
	name, text string
	kind       kind
	given      bool
	apply      func(c *Config, defaults *routes.Policy, text string) error
}

func (v *flagValue) String() string { return v.text }
func (v *flagValue) Type() string   { return string(v.kind) }

// Set tries the value out, so that a bad one is a usage error.
func (v *flagValue) Set(text string) error {
	v.text, v.given = text, true
	return v.apply(&Config{}, &routes.Policy{}, text)
}
