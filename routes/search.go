package routes

import "bytes"

// search is the walk from a host's own rules, through ever shorter wildcards,
// to the rules for any host.
type search struct {
	// owner is the namespace that owns the closest match for the host so far.
	// Other namespaces do not get the requests that its rules leave over.
	owner string
	// operatorOnly shuts out every namespace's rules.
	operatorOnly bool
}

// find returns the rule for a request, or for a TLS connection if it is nil.
func (r *Router) find(host []byte, request Request) *Rule {
	var buffer [maxHost]byte
	host = bareHost(host)
	if len(host) > maxHost {
		return (&search{operatorOnly: true}).among(r.table.get([]byte(anyHost)), request, false)
	}
	name := appendLower(buffer[:0], host)
	s := search{operatorOnly: isClusterName(name)}

	// A name that is spelt like a key of another kind has no rules of its own.
	if len(name) > 0 && name[0] != '.' && string(name) != anyHost {
		if rule := s.among(r.table.get(name), request, false); rule != nil {
			return rule
		}
	}
	firstDot := bytes.IndexByte(name, '.')
	for at := 1; at < len(name); at++ {
		if name[at] != '.' {
			continue
		}
		if rule := s.among(r.table.get(name[at:]), request, at != firstDot); rule != nil {
			return rule
		}
	}
	s.operatorOnly = s.operatorOnly || isShortName(name)
	return s.among(r.table.get([]byte(anyHost)), request, false)
}

// among tries one key's rules. deep says that a wildcard's star would have to
// cover several labels.
func (s *search) among(host *hostRules, request Request, deep bool) (found *Rule) {
	if host == nil {
		return nil
	}
	for _, rule := range host.rules {
		if deep && rule.OneLabel || !s.admits(rule.Claim.Namespace) {
			continue
		}
		if s.owner == "" && rule.Claim.Namespace != "" {
			s.owner = host.owner
		}
		if request != nil && rule.matches(request) {
			return rule
		}
		// TLS hides the path, so the rule that covers the most gets it.
		if request == nil && rule.speaksTLS() && (found == nil || len(rule.Path) < len(found.Path)) {
			found = rule
		}
	}
	return found
}

func (s *search) admits(namespace string) bool {
	return namespace == "" || !s.operatorOnly && (s.owner == "" || s.owner == namespace)
}
