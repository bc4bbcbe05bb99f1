package routes

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// AnnotationPrefix begins the name of each of our annotations.
const AnnotationPrefix = "http-activator/"

// Setting is one part of a Policy that can be set in the file and by annotation.
type Setting struct {
	// Key is its name in the file.
	Key string
	// Annotation is its name after AnnotationPrefix.
	Annotation string
	// Default is its value in DefaultPolicy, as people write it.
	Default string

	apply func(policy *Policy, text string) error
}

// Apply sets the value that text spells. An error quotes the text, gives the
// remedy and leaves the policy as it was.
func (s Setting) Apply(policy *Policy, text string) error { return s.apply(policy, text) }

var settings = newSettings()

// Settings lists every per-service setting. The list is shared, and must not be changed.
func Settings() []Setting { return settings }

func newSettings() []Setting {
	d := DefaultPolicy()
	return []Setting{
		{"holdTimeout", "hold-timeout", FormatDuration(d.HoldTimeout),
			func(p *Policy, text string) error { return assign(&p.HoldTimeout, ParseDuration, text) }},
		{"responseTimeout", "response-timeout", FormatDuration(d.ResponseTimeout),
			func(p *Policy, text string) error { return assign(&p.ResponseTimeout, ParseDuration, text) }},
		{"maxHeld", "max-held", strconv.Itoa(d.MaxHeld),
			func(p *Policy, text string) error { return assign(&p.MaxHeld, ParseCount, text) }},
		{"maxBody", "max-body", FormatSize(d.MaxBody),
			func(p *Policy, text string) error { return assign(&p.MaxBody, ParseSize, text) }},
		{"replayConcurrency", "replay-concurrency", strconv.Itoa(d.ReplayConcurrency),
			func(p *Policy, text string) error { return assign(&p.ReplayConcurrency, ParseCount, text) }},
		{"idleAfter", "idle-after", FormatDuration(d.IdleAfter),
			func(p *Policy, text string) error { return assign(&p.IdleAfter, ParseOptionalDuration, text) }},
		{"waitingPageAfter", "waiting-page-after", FormatDuration(d.WaitingPageAfter),
			func(p *Policy, text string) error { return assign(&p.WaitingPageAfter, ParseOptionalDuration, text) }},
		{"noWake", "no-wake", "none",
			func(p *Policy, text string) error { return assign(&p.NoWake, parseNoWake, text) }},
		{"wakeWith", "wake-with", "none",
			func(p *Policy, text string) error { return assign(&p.WakeWith, parseNames, text) }},
		{"protocol", "protocol", string(d.Protocol),
			func(p *Policy, text string) error { return assign(&p.Protocol, parseProtocol, text) }},
	}
}

// Annotated returns the policy with the annotations of a Service in the given
// namespace applied. A malformed one is skipped, and has an error that names it.
func (p Policy) Annotated(namespace string, annotations map[string]string) (Policy, []error) {
	var faults []error
	p.WakeWith = nil
	for _, setting := range Settings() {
		name := AnnotationPrefix + setting.Annotation
		if text, ok := annotations[name]; ok {
			if err := setting.Apply(&p, text); err != nil {
				faults = append(faults, fmt.Errorf("annotation %s: %w", name, err))
			}
		}
	}
	for i, name := range p.WakeWith {
		p.WakeWith[i] = namespace + "/" + name
	}
	return p, faults
}

func assign[T any](field *T, parse func(string) (T, error), text string) error {
	value, err := parse(text)
	if err == nil {
		*field = value
	}
	return err
}

// parseNames also reads a JSON list, since the annotation beside it takes one.
func parseNames(text string) ([]string, error) {
	names := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,[]"`, r) })
	for _, name := range names {
		if strings.Contains(name, "/") {
			return nil, fmt.Errorf("%q has a namespace: write the bare names of services in the same namespace, such as db,cache", name)
		}
	}
	return names, nil
}

func parseProtocol(text string) (Protocol, error) {
	switch tidy(text) {
	case "auto":
		return ProtocolAuto, nil
	case "http1", "http/1.1":
		return ProtocolHTTP1, nil
	case "http2", "http/2", "h2c":
		return ProtocolHTTP2, nil
	}
	return "", fmt.Errorf("%q is not a protocol: write auto, http1 or http2", text)
}
