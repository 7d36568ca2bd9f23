package pmi1

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap"
)

var (
	// ErrHungUp means that the launcher closed the connection.
	ErrHungUp = errors.New("the launcher closed its PMI connection")

	errRefused = errors.New("refused by the launcher")
)

// lastChance is how long a cancelled call still waits, so that a reply that was sent counts.
const lastChance = 50 * time.Millisecond

// A Socket is a connection to a launcher.
type Socket interface {
	io.ReadWriteCloser
	SetReadDeadline(time.Time) error
}

// A Client is a rank's end of PMI-1. It is safe for concurrent use, and calls take turns.
type Client struct {
	socket Socket
	space  string // It names the job's key-value space.

	mu      sync.Mutex
	replies lineReader
	broken  error // Once a reply is missed, later ones cannot be paired with their requests.
}

// NewClient returns a client that owns socket. Init comes next, after Introduce if it was dialled.
func NewClient(socket Socket) *Client {
	return &Client{socket: socket, replies: newLineReader(socket)}
}

// Introduce tells a launcher that was reached by PMI_PORT which process this is.
func (c *Client) Introduce(ctx context.Context, id int) (rank, size int, err error) {
	const settings = 3 // They are size, rank and debug.
	replies, err := c.exchange(ctx, "cmd=initack pmiid="+strconv.Itoa(id), 1+settings)
	if err != nil {
		return 0, 0, err
	}
	rank, size = -1, -1
	for _, m := range replies {
		if n, err := strconv.Atoi(m["rank"]); err == nil {
			rank = n
		}
		if n, err := strconv.Atoi(m["size"]); err == nil {
			size = n
		}
	}
	return rank, size, nil
}

// Init opens the conversation.
func (c *Client) Init(ctx context.Context) error {
	if _, err := c.call(ctx, "cmd=init pmi_version=1 pmi_subversion=1", "response_to_init"); err != nil {
		return err
	}
	reply, err := c.call(ctx, "cmd=get_my_kvsname", "my_kvsname")
	c.space = reply["kvsname"]
	return err
}

// Program returns the number of this rank's program, or at most 0 if the launcher does not tell. Slurm always says -1.
func (c *Client) Program() int {
	reply, _ := c.call(context.Background(), "cmd=get_appnum", "appnum")
	number, _ := strconv.Atoi(reply["appnum"])
	return number
}

// Put publishes a value, which Get finds after the next Barrier. Neither word may hold white space.
func (c *Client) Put(key, value string) error {
	if !isWord(key, MaxKey) || !isWord(value, MaxValue) {
		return fmt.Errorf("PMI cannot carry the key %.70q with a value of %d bytes", key, len(value))
	}
	_, err := c.call(context.Background(), "cmd=put kvsname="+c.space+" key="+key+" value="+value, "put_result")
	return err
}

// Get returns what some rank, or the launcher, put under key, or else bootstrap.ErrNoKey.
func (c *Client) Get(key string) (string, error) {
	if !isWord(key, MaxKey) {
		return "", bootstrap.ErrNoKey
	}
	reply, err := c.call(context.Background(), "cmd=get kvsname="+c.space+" key="+key, "get_result")
	if errors.Is(err, errRefused) {
		return "", bootstrap.ErrNoKey
	}
	return reply["value"], err
}

// Barrier waits for all ranks. If ctx ends first, only Abort and Close work afterwards.
func (c *Client) Barrier(ctx context.Context) error {
	_, err := c.call(ctx, "cmd=barrier_in", "barrier_out")
	return err
}

// Finalize tells the launcher that this rank ends in good order.
func (c *Client) Finalize() error {
	_, err := c.call(context.Background(), "cmd=finalize", "finalize_ack")
	return err
}

// Abort asks the launcher to end the job. It does not wait for its turn.
func (c *Client) Abort(status int) error {
	_, err := fmt.Fprintf(c.socket, "cmd=abort exitcode=%d\n", status)
	return err
}

// Close closes the socket, which ends any call in progress.
func (c *Client) Close() error { return c.socket.Close() }

func isWord(s string, limit int) bool {
	return s != "" && len(s) <= limit && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

func (c *Client) call(ctx context.Context, request, want string) (message, error) {
	replies, err := c.exchange(ctx, request, 1)
	if err != nil {
		return nil, err
	}
	reply := replies[0]
	command, _, _ := strings.Cut(strings.TrimPrefix(request, "cmd="), " ")
	switch {
	case reply["cmd"] != want:
		return nil, fmt.Errorf("the launcher answered PMI %s with %.40q", command, reply["cmd"])
	case reply.failed():
		return nil, fmt.Errorf("PMI %s: %w (%s)", command, errRefused, strings.TrimSpace("rc "+reply["rc"]+" "+reply["msg"]))
	}
	return reply, nil
}

// exchange sends a request in one write, as Slurm requires, and reads count replies.
func (c *Client) exchange(ctx context.Context, request string, count int) ([]message, error) {
	if len(request) >= maxRequest {
		return nil, fmt.Errorf("a PMI request of %d bytes is over the limit of %d", len(request)+1, maxRequest)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.broken != nil {
		return nil, c.broken
	}
	defer c.interruptAfter(ctx)()

	replies := make([]message, count)
	_, err := io.WriteString(c.socket, request+"\n")
	for i := 0; i < count && err == nil; i++ {
		replies[i], err = c.replies.next()
	}
	switch {
	case err == nil:
		return replies, nil
	case ctx.Err() != nil:
		err = ctx.Err()
	case errors.Is(err, io.EOF), errors.Is(err, syscall.EPIPE), errors.Is(err, syscall.ECONNRESET):
		err = ErrHungUp
	}
	c.broken = err
	return nil, err
}

// interruptAfter makes reads fail soon after ctx ends, until the result is called.
func (c *Client) interruptAfter(ctx context.Context) (undo func()) {
	set := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = c.socket.SetReadDeadline(time.Now().Add(lastChance)) // It fails only if closed, which also ends reads.
		close(set)
	})
	return func() {
		if !stop() {
			<-set
			_ = c.socket.SetReadDeadline(time.Time{})
		}
	}
}
