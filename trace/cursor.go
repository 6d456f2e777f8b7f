package trace

import "fmt"

// cursor reads the fields of text that ends in a newline, which no method passes. It keeps its first fault.
type cursor struct {
	text []byte
	pos  int
	err  error
}

// What a byte is, when it is not a hex digit's value.
const (
	blank = 16 + iota
	newline
	other
)

var byteKinds = func() (kinds [256]uint8) {
	for b := range kinds {
		kinds[b] = other
	}
	for digit := range uint8(16) {
		kinds["0123456789abcdef"[digit]], kinds["0123456789ABCDEF"[digit]] = digit, digit
	}
	kinds[' '], kinds['\t'], kinds['\r'], kinds['\n'] = blank, blank, blank, newline
	return kinds
}()

func (c *cursor) skipBlanks() {
	for byteKinds[c.text[c.pos]] == blank {
		c.pos++
	}
}

func (c *cursor) atEnd() bool {
	c.skipBlanks()
	return c.text[c.pos] == '\n'
}

func (c *cursor) atNumber() bool {
	c.skipBlanks()
	return c.text[c.pos] == '-' || byteKinds[c.text[c.pos]] < 10
}

func endsField(kind uint8) bool { return kind-blank <= newline-blank }

// word returns the next field, or nothing at the end of the line.
func (c *cursor) word() []byte {
	c.skipBlanks()
	start := c.pos
	for !endsField(byteKinds[c.text[c.pos]]) {
		c.pos++
	}
	return c.text[start:c.pos]
}

// fieldsLeft counts the fields up to the end of the line, or up to the recorded values.
func (c cursor) fieldsLeft() int {
	for n := 0; ; n++ {
		if word := c.word(); len(word) == 0 || string(word) == "Val" || string(word) == "NoVal" {
			return n
		}
	}
}

// hex reads up to 16 hex digits, with or without 0x.
func (c *cursor) hex(what string) uint64 {
	c.skipBlanks()
	text, pos := c.text, c.pos
	if text[pos] == '0' && text[pos+1]|0x20 == 'x' {
		pos += 2
	}
	value, digits := hexDigits(text[pos:])
	if uint(digits-1) >= maxHexDigits || !endsField(byteKinds[text[pos+digits]]) {
		c.expected(what + " in hex")
		return 0
	}
	c.pos = pos + digits
	return value
}

const maxHexDigits = 16

// hexDigits reads as many hex digits as text starts with.
func hexDigits(text []byte) (value uint64, digits int) {
	for i, b := range text {
		kind := byteKinds[b]
		if kind >= 16 {
			return value, i
		}
		value = value<<4 | uint64(kind)
	}
	return value, len(text)
}

// decimal reads a signed number. One that is written as unsigned 64-bit wraps.
func (c *cursor) decimal(what string) int64 {
	c.skipBlanks()
	text, pos, sign := c.text, c.pos, int64(1)
	if text[pos] == '-' {
		pos, sign = pos+1, -1
	}
	start, value := pos, int64(0)
	kind := byteKinds[text[pos]]
	for ; kind < 10; kind = byteKinds[text[pos]] {
		value = value*10 + int64(kind)
		pos++
	}
	if uint(pos-start-1) >= 19 && !fits64Bits(text[start:pos]) || !endsField(kind) {
		c.expected(what)
		return 0
	}
	c.pos = pos
	return value * sign
}

func fits64Bits(digits []byte) bool {
	const largest = "18446744073709551615"
	return len(digits) == len(largest) && string(digits) <= largest
}

// count reads a number from 0 to most.
func (c *cursor) count(what string, most int) int {
	n := c.decimal(what)
	if uint64(n) > uint64(most) {
		c.failf("%s is %d, but must be from 0 to %d", what, n, most)
		return 0
	}
	return int(n)
}

func (c *cursor) expected(what string) {
	at := *c
	if found := at.word(); len(found) > 0 {
		c.failf("expected %s, found %.40q", what, found)
	} else {
		c.failf("the line ends before %s", what)
	}
}

func (c *cursor) failf(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}
