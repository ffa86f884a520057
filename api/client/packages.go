package client

import (
	"context"
	"net/http"

	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
)

// Import imports a company package, or previews that. The zero Target is a new company,
// whatever [Client.CompanyID] is.
func (c *Client) Import(ctx context.Context, req pack.ImportRequest) (pack.ImportResult, error) {
	path := "/companies/import"
	if req.Preview {
		path, req.Preview = path+"/preview", false
	}
	return doRequest[pack.ImportResult](ctx, c, http.MethodPost, path, req)
}

// Export returns a company as a package.
func (c *Client) Export(ctx context.Context, id core.CompanyID, s pack.Selection) (pack.ExportResult, error) {
	return doRequest[pack.ExportResult](ctx, c, http.MethodPost, c.companyPath(id, "/export"), s)
}

// FetchSkills has the server download the named skills that are pointers, or all of them.
func (c *Client) FetchSkills(ctx context.Context, id core.CompanyID, skills ...string) ([]pack.Fetched, error) {
	return doRequest[[]pack.Fetched](ctx, c, http.MethodPost, c.companyPath(id, "/skills/fetch"), pack.FetchRequest{Skills: skills})
}
