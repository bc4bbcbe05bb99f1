package wire

import (
	"bufio"
	"bytes"
	"sync"

	"github.com/valyala/fasthttp"
)

// parser feeds one whole head to fasthttp. Its errors quote the head, cookies
// and all, so they are never passed on.
type parser struct {
	source   bytes.Reader
	buffered *bufio.Reader
	request  fasthttp.RequestHeader
	response fasthttp.ResponseHeader
}

var parsers = sync.Pool{New: func() any {
	p := &parser{buffered: bufio.NewReaderSize(nil, smallBuffer)}
	p.response.DisableNormalizing()
	return p
}}

func parserFor(head []byte) *parser {
	p := parsers.Get().(*parser)
	if p.buffered.Size() < len(head) {
		p.buffered = bufio.NewReaderSize(nil, 2*len(head))
	}
	p.source.Reset(head)
	p.buffered.Reset(&p.source)
	return p
}

// parsedAll reports whether fasthttp found the head to end where we did.
func (p *parser) parsedAll() bool { return p.buffered.Buffered() == 0 && p.source.Len() == 0 }

func (p *parser) release() {
	p.source.Reset(nil)
	parsers.Put(p)
}
