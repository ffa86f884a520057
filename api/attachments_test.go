package api_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

// multipartBody is a body of the type formType.
type multipartBody string

const formType = "multipart/form-data; boundary=edge"

func fileForm(name, contentType, content string) multipartBody {
	return multipartBody(fmt.Sprintf("--edge\r\nContent-Disposition: form-data; name=\"file\"; filename=%q\r\nContent-Type: %s\r\n\r\n%s\r\n--edge--\r\n", name, contentType, content))
}

func TestAttachmentsRoundTripAndAreDeletedWithTheirIssue(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *papercliptest.Kit) {
		board := startServer(t, kit, nil)
		is := "/issues/" + board.create("~/issues", object{"title": "T"}).id()
		largest := strings.Repeat("\x00'?\xff", issue.MaxAttachmentSize/4)
		a := board.create("~"+is+"/attachments", fileForm(`C:\shots\café.png`, "Image/PNG", largest)).assertFields(
			"originalFilename", "café.png", "contentType", "image/png", "byteSize", len(largest), "sha256", fmt.Sprintf("%x", sha256.Sum256([]byte(largest))))
		content := strings.TrimPrefix(a.stringAt("contentPath"), "/api")
		testenv.Equal(t, "the bytes are the same", board.get(content).text == largest, true)

		comment := board.create(is+"/comments", object{"body": "See", "attachmentIds": list(a.id())})
		board.expectStatus(409, "POST "+is+"/comments", object{"body": "Again", "attachmentIds": list(a.id())})
		board.get(is+"/heartbeat-context").assertFields("attachments.*.issueCommentId", list(comment.id()), "commentCursor.totalComments", 1)

		other := board.create("~"+is+"/attachments", fileForm("b", "text/plain", "b")).id()
		board.expectStatus(200, "DELETE /attachments/"+other, nil)
		board.get(is+"/attachments").assertFields("*.id", list(a.id()))
		board.expectStatus(200, "DELETE "+is, nil).assertFields("attachmentCount", 1)
		board.expectStatus(404, "GET "+content, nil)
	})
}

func TestAnAttachmentCannotRunAsAPage(t *testing.T) {
	board := newBoard(t)
	upload := "~/issues/" + board.create("~/issues", object{"title": "T"}).id() + "/attachments"
	const saved = "application/octet-stream attachment; filename=a"
	for declared, want := range map[string]string{
		"text/html": saved, "image/svg+xml": saved, "application/xhtml+xml": saved, "text/javascript": saved, "": saved,
		"application/pdf": "application/pdf attachment; filename=a", "text/plain; charset=utf-7": "text/plain; charset=utf-8 inline; filename=a",
	} {
		h := board.get("/attachments/" + board.create(upload, fileForm("a", declared, "<script>1</script>")).id() + "/content").header
		testenv.Equal(t, declared, h.Get("Content-Type")+" "+h.Get("Content-Disposition"), want)
		testenv.AssertContains(t, h.Get("Content-Security-Policy")+h.Get("X-Content-Type-Options"), "sandbox;", "nosniff")
	}
}

func TestBadUploadsAreRejected(t *testing.T) {
	board := newBoard(t)
	is := board.kit.Create(issue.Draft{Title: "T"})
	upload, good := "POST ~/issues/"+is.ID.String()+"/attachments", fileForm("a", "text/plain", "content")
	board.expectStatus(413, upload, fileForm("a", "text/plain", strings.Repeat("x", issue.MaxAttachmentSize+1)))
	for _, body := range []any{object{}, multipartBody("--edge--\r\n"), good[:len(good)-14], good[:len(good)-10] + good, fileForm("a", "text/plain", "")} {
		board.expectInvalid("file", upload, body)
	}
	board.expectInvalid("filename", upload, fileForm("", "text/plain", "a"))
	board.expectInvalid("contentType", upload, fileForm("a", "text/html,image/png", "a"))
	for range issue.MaxAttachments {
		board.expectStatus(201, upload, good)
	}
	board.expectStatus(422, upload, good)
	testenv.AssertErrorIs(board.kit.Issues.Attach(board.kit.Ctx, is.ID, issue.AttachmentDraft{Name: "a"}, make([]byte, issue.MaxAttachmentSize+1)))(t, core.ErrInvalid)
}

func TestAnAttachmentHidesItsAgentsSecrets(t *testing.T) {
	const value = "marker-of-the-secret"
	board := newBoard(t)
	a, secret := board.kit.Hire("Dev", nil), board.create("~/secrets", object{"name": "deploy", "value": value}).id()
	board.expectStatus(200, "PATCH /agents/"+a.ID.String(), object{"adapterConfig": object{"env": object{"DEPLOY": object{"type": "secret_ref", "secretId": secret}}}})
	me, is, run := board.inRun(a, "Work")
	upload := "~/issues/" + is + "/attachments"
	content := func(sent string) string {
		return board.get("/attachments/" + me.create(upload, fileForm("a", "", sent)).assertFields("originatingRunId", run).id() + "/content").text
	}
	testenv.AssertJSONOmits(t, "the text", content("DEPLOY="+value), value)
	testenv.Equal(t, "other bytes", content("\xff\x00a"), "\xff\x00a")
	me.expectStatus(422, "POST "+upload, fileForm("a", "", "\xff"+value))
	me.expectStatus(403, "DELETE /attachments/"+board.create(upload, fileForm("a", "", "a")).id(), nil)
}
