package compaction

import (
	"hash/maphash"
	"sync"

	loader "github.com/pkoukk/tiktoken-go-loader"
)

const (
	rankBits = 18
	noRank   = 1<<rankBits - 1
	slots    = 1 << 19
)

// vocabulary holds tiktoken's ranks in a form that is quick to count with and
// has no pointers for the garbage collector to follow.
type vocabulary struct {
	seed maphash.Seed
	// table is open-addressed. A slot is a token's hash, with its rank in the
	// low bits. The 46 bits that are left stand in for the token itself.
	table [slots]uint64
	// pairs has the ranks of two bytes, which every merge starts from.
	pairs [1 << 16]uint32
}

var loadVocabulary = sync.OnceValue(func() *vocabulary {
	ranks, err := loader.NewOfflineLoader().LoadTiktokenBpe("o200k_base.tiktoken")
	if err != nil {
		panic("compaction: the embedded vocabulary is damaged: " + err.Error())
	}
	v := &vocabulary{seed: maphash.MakeSeed()}
	for token, rank := range ranks {
		hash := maphash.String(v.seed, token)
		i := hash % slots
		for v.table[i] != 0 {
			i = (i + 1) % slots
		}
		v.table[i] = hash&^noRank | uint64(rank)
	}
	for i := range v.pairs {
		v.pairs[i] = v.rank(string([]byte{byte(i >> 8), byte(i)}))
	}
	return v
})

func (v *vocabulary) rank(token string) uint32 {
	hash := maphash.String(v.seed, token)
	for i := hash % slots; v.table[i] != 0; i = (i + 1) % slots {
		if (v.table[i]^hash)&^noRank == 0 {
			return uint32(v.table[i] & noRank)
		}
	}
	return noRank
}

// count returns the number of tokens in a piece of at most maxPiece bytes.
func (v *vocabulary) count(piece string) int {
	if len(piece) == 1 || v.rank(piece) != noRank {
		return 1
	}
	return v.merge(piece)
}

// merge joins the neighbours of lowest rank until none can be joined, and
// returns how many parts are left.
func (v *vocabulary) merge(piece string) int {
	var start [maxPiece + 1]uint8 // where each part begins
	var joined [maxPiece]uint32   // the rank of each part joined to the next
	n := len(piece)
	for i := range n {
		start[i+1] = uint8(i + 1)
		if i+1 < n {
			joined[i] = v.pairs[int(piece[i])<<8|int(piece[i+1])]
		}
	}
	for {
		best, at := uint32(noRank), 0
		for i, rank := range joined[:n-1] {
			if rank < best {
				best, at = rank, i
			}
		}
		if best == noRank {
			return n
		}
		copy(start[at+1:], start[at+2:n+1])
		copy(joined[at:], joined[at+1:n])
		n--
		for i := max(at-1, 0); i <= at && i+1 < n; i++ {
			joined[i] = v.rank(piece[start[i]:start[i+2]])
		}
	}
}
