package kube

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/http-activator/activator/routes"
)

const (
	enabledAnnotation      = routes.AnnotationPrefix + "enabled"
	targetAnnotation       = routes.AnnotationPrefix + "target"
	replicasAnnotation     = routes.AnnotationPrefix + "replicas"
	pausedAnnotation       = routes.AnnotationPrefix + "paused"
	activityAnnotation     = routes.AnnotationPrefix + "activity"
	earlyReleaseAnnotation = routes.AnnotationPrefix + "early-release"

	proxiedActivity = "proxied"
)

// Annotations lists those of our annotations that are not a routes.Setting.
func Annotations() []string {
	return []string{enabledAnnotation, targetAnnotation, replicasAnnotation, pausedAnnotation, activityAnnotation, earlyReleaseAnnotation}
}

// consent is what a Service itself says about being served.
type consent uint8

const (
	// inherited leaves it to the Namespace.
	inherited consent = iota
	given
	refused
	// unclear is a malformed value. It may have been meant as a refusal, so the
	// Namespace does not decide.
	unclear
)

// settings are our annotations on a Service, but for its routes.Policy.
type settings struct {
	consent              consent
	paused, earlyRelease bool
	replicas             int32
	activity             string
	targets              []Target
	// targetErr forbids a search by selector, which may find something else.
	targetErr error
	problems  []error
}

func ourAnnotations(all map[string]string) (ours map[string]string) {
	for name, value := range all {
		if strings.HasPrefix(name, routes.AnnotationPrefix) {
			if ours == nil {
				ours = map[string]string{}
			}
			ours[name] = value
		}
	}
	return ours
}

func readSettings(ours map[string]string) settings {
	s := settings{replicas: 1}
	for _, name := range slices.Sorted(maps.Keys(ours)) {
		if err := s.apply(name, strings.TrimSpace(ours[name])); err != nil {
			s.problems = append(s.problems, fmt.Errorf("annotation %s: %w", name, err))
		}
	}
	return s
}

func (s *settings) apply(name, text string) (err error) {
	switch name {
	case enabledAnnotation:
		s.consent, err = parseConsent(text)
	case pausedAnnotation:
		s.paused, err = parseSwitch(text)
	case earlyReleaseAnnotation:
		s.earlyRelease, err = parseSwitch(text)
	case activityAnnotation:
		s.activity = text
	case targetAnnotation:
		s.targets, s.targetErr = parseTargets(text)
		err = s.targetErr
	case replicasAnnotation:
		count, err := strconv.ParseInt(text, 10, 32)
		if err != nil || count < 1 {
			return fmt.Errorf("%q is not a count: write a whole number from 1", text)
		}
		s.replicas = int32(count)
	default:
		if !slices.ContainsFunc(routes.Settings(), func(s routes.Setting) bool { return routes.AnnotationPrefix+s.Annotation == name }) {
			err = errors.New("there is no such annotation: check its spelling")
		}
	}
	return err
}

func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(text)))
	if err != nil {
		return false, fmt.Errorf(`%q is not a switch: write "true" or "false"`, text)
	}
	return on, nil
}

func parseConsent(text string) (consent, error) {
	on, err := parseSwitch(text)
	switch {
	case err != nil:
		return unclear, err
	case on:
		return given, nil
	}
	return refused, nil
}
