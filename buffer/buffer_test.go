package buffer

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestQueueGivesAReturningValueItsOldPlace(t *testing.T) {
	var queue Queue[int]
	tickets := make([]Ticket[int], 6)
	for i := range 5 {
		queue.Add(&tickets[i], i)
	}
	for _, i := range []int{0, 2, 4, 1} {
		queue.Remove(&tickets[i])
	}
	queue.Add(&tickets[5], 5)
	for _, i := range []int{4, 0, 2} {
		queue.Add(&tickets[i], i)
	}
	require.Equal(t, 5, queue.Len())

	var order []int
	for i, ok := queue.Oldest(); ok; i, ok = queue.Oldest() {
		order = append(order, i)
		queue.Remove(&tickets[i])
	}
	assert.Equal(t, []int{0, 2, 3, 4, 5}, order)
	assert.False(t, tickets[0].Queued())
}

func budgetOf(limit int64) *Budget {
	budget := new(Budget)
	budget.SetLimit(limit)
	return budget
}

func takeAll(share *Share) int64 {
	for share.Take(1) {
	}
	return share.Used()
}

func TestALoneShareMayTakeTheWholeBudget(t *testing.T) {
	budget := budgetOf(100)
	budget.NewShare().Close()
	assert.EqualValues(t, 100, takeAll(budget.NewShare()))
}

func TestGreedySharesLeaveRoomForAQuietOne(t *testing.T) {
	budget := budgetOf(1000)
	quiet, first := budget.NewShare(), budget.NewShare()
	require.EqualValues(t, 800, takeAll(first))
	total := first.Used()
	for range 20 {
		took := takeAll(budget.NewShare())
		require.Positive(t, took)
		total += took
	}
	assert.Less(t, total, int64(1000))
	assert.True(t, quiet.Take(1))

	first.Give(800)
	assert.True(t, quiet.Take(500), "what is given back can be taken again")
}

func TestSpoolReturnsWhatItWasGiven(t *testing.T) {
	for name, memoryLimit := range map[string]int64{"in memory": 4 << 20, "split": 100 << 10, "on disk": 0} {
		t.Run(name, func(t *testing.T) {
			memory, disk, dir := budgetOf(memoryLimit).NewShare(), budgetOf(4<<20).NewShare(), t.TempDir()
			body := make([]byte, 1<<20)
			random := rand.NewChaCha8([32]byte{})
			_, _ = random.Read(body)

			files := budgetOf(1).NewShare()
			spool := NewSpool(memory, disk, files, dir)
			for rest := body; len(rest) > 0; {
				n := min(len(rest), 1+int(random.Uint64()%5000))
				require.NoError(t, spool.Append(rest[:n]))
				rest = rest[n:]
			}
			assert.LessOrEqual(t, memory.Used(), memoryLimit)
			assert.Equal(t, memoryLimit < int64(len(body)), disk.Used() > 0)
			names, err := os.ReadDir(dir)
			require.NoError(t, err)
			assert.Empty(t, names, "a file with a name would survive a kill")

			for range 2 {
				read, err := io.ReadAll(io.NewSectionReader(spool, 0, spool.Len()+1))
				require.NoError(t, err)
				assert.True(t, bytes.Equal(body, read))
			}
			spool.Close()
			assert.Zero(t, memory.Used()+disk.Used()+files.Used())
		})
	}
}

func TestSpoolSaysWhyItCannotKeepMore(t *testing.T) {
	memory, disk, files := budgetOf(10).NewShare(), budgetOf(10).NewShare(), budgetOf(1).NewShare()
	full := NewSpool(memory, disk, files, t.TempDir())
	require.NoError(t, full.Append(make([]byte, 10)))
	require.ErrorIs(t, full.Append(make([]byte, 11)), ErrFull)

	homeless := NewSpool(memory, disk, files, filepath.Join(t.TempDir(), "absent"))
	require.ErrorIs(t, homeless.Append([]byte("x")), os.ErrNotExist)

	first, second := NewSpool(memory, disk, files, t.TempDir()), NewSpool(memory, disk, files, t.TempDir())
	require.NoError(t, first.Append([]byte("x")))
	require.ErrorIs(t, second.Append([]byte("x")), ErrFull)

	for _, spool := range []*Spool{full, homeless, first, second} {
		spool.Close()
	}
	assert.Zero(t, memory.Used()+disk.Used()+files.Used())
}

func TestAnUnlinkedFileIsPrivateAndHasNoName(t *testing.T) {
	file, err := createUnlinked(t.TempDir())
	require.NoError(t, err)
	info, err := file.Stat()
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.NoFileExists(t, file.Name())
	assert.NoError(t, file.Close())
}
