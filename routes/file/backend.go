package file

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/http-activator/activator/routes"
)

var dnsLabel = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

func process(v value) *Process {
	p := &Process{Dir: v.reader.dir}
	found := v.read(fields{
		"command":     func(v value) { p.Command = requiredArguments(v) },
		"dir":         func(v value) { p.Dir, _ = v.path() },
		"env":         func(v value) { p.Env = environment(v) },
		"stopTimeout": parsed(&p.StopTimeout, routes.ParseDuration),
	})
	v.require(found, `process: {command: [./shop, --port, "9001"]}`, "command")
	return p
}

func exec(v value) *Exec {
	e := &Exec{Dir: v.reader.dir}
	found := v.read(fields{
		"up":   func(v value) { e.Up = requiredArguments(v) },
		"down": func(v value) { e.Down = arguments(v) },
		"dir":  func(v value) { e.Dir, _ = v.path() },
		"env":  func(v value) { e.Env = environment(v) },
	})
	v.require(found, "exec: {up: [systemctl, start, shop]}", "up")
	return e
}

func kubernetes(v value) *Kubernetes {
	k := &Kubernetes{}
	found := v.read(fields{
		"namespace": parsed(&k.Namespace, parseLabel),
		"service":   parsed(&k.Service, parseLabel),
		"port":      parsed(&k.Port, parseServicePort),
	})
	v.require(found, "kubernetes: {namespace: web, service: shop}", "namespace", "service")
	return k
}

func requiredArguments(v value) []string {
	if len(v.items()) == 0 {
		v.fault("this is empty: list the program and its arguments, such as [./shop, --verbose]")
	}
	return arguments(v)
}

func arguments(v value) (args []string) {
	if words := strings.Fields(v.node.Value); v.node.Kind == yaml.ScalarNode && len(words) > 1 {
		list := make([]string, len(words))
		for i, word := range words {
			list[i] = strconv.Quote(word)
		}
		v.fault("no shell splits a command: write a list, [%s], or ask for a shell with [sh, -c, %q]", strings.Join(list, ", "), v.node.Value)
		return nil
	}
	for i, item := range v.items() {
		read := item.verbatim
		if i == 0 {
			read = item.text
		}
		arg, _ := read()
		args = append(args, arg)
	}
	return args
}

func environment(v value) (pairs []string) {
	for _, e := range v.entries("the variables' names") {
		if e.name == "" || strings.ContainsAny(e.name, "=:\x00") {
			e.fault(`%q is not a variable's name: write "NAME: value", with a space after the colon`, e.name)
		} else if text, ok := e.verbatim(); ok {
			pairs = append(pairs, e.name+"="+text)
		}
	}
	slices.Sort(pairs)
	return pairs
}

func parseLabel(text string) (string, error) {
	if !dnsLabel.MatchString(text) {
		return "", fmt.Errorf("%q is not a Kubernetes name: use lower-case letters, digits and dashes", text)
	}
	return text, nil
}

func parseServicePort(text string) (string, error) {
	if strings.Trim(text, "-0123456789") == "" {
		return parsePort(text)
	}
	return parseLabel(text)
}
