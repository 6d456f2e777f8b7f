package job

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/warpline/warpline/internal/quantity"
)

// located lets the decoder find the line of a bad value, which it does by itself only for one in quotes.
func located(text []byte, err error) error {
	if err == nil {
		return nil
	}
	return unstable.NewParserError(text, "%v", err)
}

// Bytes is a size. A file gives it as a number or as text, such as "8MiB".
type Bytes int

// UnmarshalText implements [encoding.TextUnmarshaler].
func (b *Bytes) UnmarshalText(text []byte) error {
	size, err := quantity.Size(string(text))
	*b = Bytes(size)
	return located(text, err)
}

// Ranks lists ranks of a job. A file gives it as a list or as text, such as "0-3,8".
type Ranks []int

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Ranks) UnmarshalText(text []byte) (err error) {
	if strings.EqualFold(strings.TrimSpace(string(text)), "all") {
		*r = nil
	} else if *r, err = quantity.List(string(text), "rank", MaxRanks); err == nil && len(*r) == 0 {
		err = fmt.Errorf("%q names no rank", text)
	}
	return located(text, err)
}

// MarshalText implements [encoding.TextMarshaler].
func (r Ranks) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

func (r Ranks) String() string { return quantity.Ranges(r) }

// Peer is the other end of a one-sided operation. A file gives it as 3, "+1", "-1" or "each".
type Peer struct {
	kind   peerKind
	number int
}

type peerKind uint8

const (
	noPeer peerKind = iota
	namedPeer
	relativePeer
	eachPeer
)

// Rank is the rank of the job with that number.
func Rank(number int) Peer { return Peer{namedPeer, number} }

// Ahead is the rank so many places on in the team, which wraps round.
func Ahead(places int) Peer { return Peer{relativePeer, places} }

// Each is every member of the team. The bytes are cut into equal blocks, and block i is for the rank i ahead.
func Each() Peer { return Peer{kind: eachPeer} }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Peer) UnmarshalText(text []byte) error {
	word := strings.ToLower(strings.TrimSpace(string(text)))
	switch number, err := strconv.ParseInt(word, 10, 32); {
	case word == "each":
		*p = Each()
	case err != nil:
		return located(text, fmt.Errorf(`%q is not a peer: give a rank such as 3, a distance such as "+1" or "-1", or "each"`, text))
	case word[0] == '+' || word[0] == '-':
		*p = Ahead(int(number))
	default:
		*p = Rank(int(number))
	}
	return nil
}

// MarshalText implements [encoding.TextMarshaler].
func (p Peer) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

func (p Peer) String() string {
	return [...]string{"", strconv.Itoa(p.number), fmt.Sprintf("%+d", p.number), "each"}[p.kind]
}
