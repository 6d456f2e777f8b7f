package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// teams is a step's groups of ranks. Steps with the same ones share them.
type teams struct {
	members []Ranks
	seats   map[int]seat // by rank
	ranks   Ranks        // of them all, in order
}

type teamsKey struct {
	listed       string
	size, stride int
}

// seat is a rank's team, and its place there.
type seat struct{ team, place int }

// ahead is the rank so many places on from a member.
func (t *teams) ahead(rank, places int) int {
	s := t.seats[rank]
	team := t.members[s.team]
	return team[(s.place+places%len(team)+len(team))%len(team)]
}

// size is that of every team, if they are alike.
func (t *teams) size() (int, error) {
	n := len(t.members[0])
	if slices.ContainsFunc(t.members, func(team Ranks) bool { return len(team) != n }) {
		return 0, errors.New("its teams must be of one size")
	}
	return n, nil
}

func (g *graph) teamsOf(s *Step) (*teams, error) {
	key := teamsKey{size: s.TeamSize, stride: s.TeamStride}
	for _, team := range s.Teams {
		key.listed += team.String() + ";"
	}
	if t := g.teams[key]; t != nil {
		return t, nil
	}
	t := &teams{members: s.Teams, seats: map[int]seat{}}
	stride := cmp.Or(s.TeamStride, 1)
	size := cmp.Or(s.TeamSize, g.ranks/stride)
	switch {
	case len(s.Teams) > 0 && (s.TeamSize != 0 || s.TeamStride != 0):
		return nil, errors.New("it lists its teams, so it takes no team_size or team_stride")
	case s.TeamSize < 0 || s.TeamStride < 0:
		return nil, errors.New("its team_size and team_stride cannot be negative")
	case size < 1 || max(size, stride) > g.ranks || g.ranks%(size*stride) != 0:
		return nil, fmt.Errorf("%d ranks cannot be cut into teams of %d that lie %d apart", g.ranks, size, stride)
	case len(s.Teams) == 0:
		t.members = make([]Ranks, g.ranks/size)
		for rank := range g.ranks {
			team := &t.members[rank/(size*stride)*stride+rank%stride]
			*team = append(*team, rank)
		}
	}
	for team, members := range t.members {
		if len(members) == 0 {
			return nil, errors.New("one of its teams is empty")
		}
		for place, rank := range members {
			t.seats[rank] = seat{team, place}
		}
	}
	var err error
	t.ranks, err = g.sorted(slices.Concat(t.members...))
	g.teams[key] = t
	return t, err
}

// sorted puts ranks in order, and refuses one that is repeated or outside the job.
func (g *graph) sorted(ranks Ranks) (Ranks, error) {
	ranks = slices.Sorted(slices.Values(ranks))
	for i, rank := range ranks {
		if err := g.checkRank(rank); err != nil {
			return nil, err
		}
		if i > 0 && rank == ranks[i-1] {
			return nil, fmt.Errorf("it lists rank %d twice", rank)
		}
	}
	return ranks, nil
}

func (g *graph) checkRank(rank int) error {
	if rank < 0 || rank >= g.ranks {
		return fmt.Errorf("it names rank %d, but the job's are 0 to %d", rank, g.ranks-1)
	}
	return nil
}

// place settles who runs a step, and in which teams.
func (g *graph) place(n *node) (err error) {
	if n.teams, err = g.teamsOf(n.Step); err != nil {
		return err
	}
	if n.ranks = n.teams.ranks; n.Ranks == nil {
		return nil
	} else if len(n.Ranks) == 0 {
		return errors.New("its list of ranks is empty")
	}
	if n.ranks, err = g.sorted(n.Ranks); err != nil {
		return err
	}
	for _, rank := range n.ranks {
		if _, member := n.teams.seats[rank]; !member {
			return fmt.Errorf("rank %d runs it, but is in none of its teams", rank)
		}
	}
	return nil
}
