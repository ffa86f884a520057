package runner

import (
	"context"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/internal/login"
)

// LoginFile describes one of the host's login files. Source is its absolute path, and Name the
// path of its copy in the agent's home, with forward slashes.
type LoginFile = login.File

// Lend copies one of the host's login files into the agent's home until [Place.ReturnLogins],
// and reports whether it did. Tokens that the program refreshes are saved in the host's file,
// and the copy follows the host's changes. If the token is due for a refresh, Lend first waits
// for any other run that is refreshing it. It lends nothing if [Place.Endpoint] is set.
func (p *Place) Lend(ctx context.Context, file LoginFile) (bool, error) {
	if p.Endpoint != "" {
		return false, nil
	}
	loan, err := login.Lend(ctx, p.borrower(), file)
	if loan != nil {
		p.loans = append(p.loans, loan)
	}
	return loan != nil, err
}

// ReclaimLogins removes the logins that earlier runs have left in the agent's home, and saves
// the tokens that they refreshed. If [Place.Endpoint] is set, it fails unless none remains, and
// the agent's other runs are lent none until [Place.ReturnLogins]. Call it once.
func (p *Place) ReclaimLogins() (err error) {
	p.endWithholding, err = login.Reclaim(p.borrower(), p.Endpoint != "")
	return err
}

// IsLoginSuperseded reports whether another process refreshed a lent login during the attempt.
// A rejection of the attempt's tokens is then transient. It may wait five seconds.
func (p *Place) IsLoginSuperseded(ctx context.Context) bool {
	return slices.ContainsFunc(p.loans, func(loan *login.Loan) bool { return loan.IsSuperseded(ctx) })
}

// ReturnLogins saves a last refresh and removes the lent copies. [Place.Close] calls it.
func (p *Place) ReturnLogins() {
	for _, loan := range p.loans {
		loan.Close()
	}
	if p.endWithholding != nil {
		p.endWithholding()
	}
}

func (p *Place) borrower() login.Borrower {
	return login.Borrower{Home: p.Home, Access: adapter.Access{Grants: p.grants, Hidden: p.req.Access.Hidden}, Logf: p.Remark}
}
