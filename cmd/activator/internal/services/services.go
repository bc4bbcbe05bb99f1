// Package services keeps a server's services in step with the configuration file.
package services

import (
	"fmt"
	"reflect"
	"time"

	"github.com/rs/zerolog"

	"github.com/http-activator/activator/routes"
	"github.com/http-activator/activator/routes/file"
	"github.com/http-activator/activator/scaler"
	"github.com/http-activator/activator/scaler/exec"
	"github.com/http-activator/activator/scaler/process"
)

// Registry is where services are served from.
type Registry interface {
	Put(name string, policy routes.Policy, backend scaler.Backend)
	Remove(name string)
}

// KubernetesBackend returns the backend for a port of a cluster's Service. It
// must start nothing that needs closing before the backend is attached.
type KubernetesBackend func(namespace, service, port string, idleAfter time.Duration) (scaler.Backend, error)

// Set is the file's services. It is not safe for concurrent use.
type Set struct {
	Registry   Registry
	Router     *routes.Router
	Kubernetes KubernetesBackend
	Log        zerolog.Logger

	current map[string]built
}

// recipe is all that a backend is made from. While it stays the same, so does
// the backend, and whatever that has started runs on.
type recipe struct {
	file.Backend
	readiness scaler.Readiness
	idleAfter time.Duration
}

type built struct {
	recipe  recipe
	backend scaler.Backend
}

// Prepare makes the backends that config needs, and returns the function that
// puts it into effect. Nothing changes until that is called.
func (s *Set) Prepare(config *file.Config) (apply func(), err error) {
	next := make(map[string]built, len(config.Services))
	for _, service := range config.Services {
		wanted := recipeOf(service)
		if old, ok := s.current[service.Name]; ok && reflect.DeepEqual(old.recipe, wanted) {
			next[service.Name] = old
			continue
		}
		backend, err := s.build(wanted, s.Log.With().Str("service", service.Name).Logger())
		if err != nil {
			return nil, fmt.Errorf("service %s: %w", service.Name, err)
		}
		next[service.Name] = built{recipe: wanted, backend: backend}
	}
	return func() { s.apply(config, next) }, nil
}

// apply goes in an order in which no route leads to a service that is not there.
func (s *Set) apply(config *file.Config, next map[string]built) {
	for _, service := range config.Services {
		s.Registry.Put(service.Name, service.Policy, next[service.Name].backend)
	}
	s.Router.Set(file.Source, config.Rules())
	for name := range s.current {
		if _, kept := next[name]; !kept {
			s.Registry.Remove(name)
		}
	}
	s.current = next
}

func recipeOf(service file.Service) recipe {
	r := recipe{Backend: service.Backend, readiness: scaler.Readiness{Endpoints: service.Endpoints, Path: service.ReadinessPath}}
	if service.ReadinessPath != "" {
		r.readiness.TLS = service.TLS != routes.BackendTLS{}
		r.readiness.HTTP2 = service.Policy.Protocol == routes.ProtocolHTTP2
	}
	if service.Kubernetes != nil {
		r.idleAfter = service.Policy.IdleAfter
	}
	return r
}

func (s *Set) build(r recipe, log zerolog.Logger) (scaler.Backend, error) {
	switch {
	case r.Process != nil:
		return process.New(process.Spec(*r.Process), r.readiness, log), nil
	case r.Exec != nil:
		return exec.New(exec.Spec(*r.Exec), r.readiness, log), nil
	}
	return s.Kubernetes(r.Kubernetes.Namespace, r.Kubernetes.Service, r.Kubernetes.Port, r.idleAfter)
}
