"""Mail as the standard library writes it. The messages are model-written."""

import mailbox
from email.message import EmailMessage
from email.policy import SMTP

import pytest

SUBJECT = "Café bill"
BODY = "I was charged twice – again.\n\nFrom now on, tell me first."
TEXT = f"{SUBJECT}\n\n{BODY}"
HTML = (
    "<html><head><title>Mail</title><style>p {color: red}</style></head><body><![if !vml]>"
    "<p>I was <b>charged</b>\ntwice &ndash; again.</p><p>From now on, tell me first.<o:p></o:p></p>"
)


def message(form="base64", charset="utf-8"):
    mail = EmailMessage()
    mail["From"] = "Ann <ann@example.com>"
    mail["Subject"] = SUBJECT
    if form == "html":
        mail.set_content(HTML, subtype="html")
    elif form in ("alternative", "empty alternative"):
        mail.set_content(BODY if form == "alternative" else " ")
        mail.add_alternative(HTML, subtype="html")
        mail.add_attachment("Not the body", filename="notes.txt")
        mail.add_attachment(b"%PDF", maintype="application", subtype="pdf")
    else:
        mail.set_content(BODY, charset=charset, cte=form)
    return mail


@pytest.mark.parametrize(
    "content",
    [
        *(
            message(form).as_bytes()
            for form in ("base64", "8bit", "html", "alternative", "empty alternative")
        ),
        message("quoted-printable", "cp1252").as_bytes(policy=SMTP),
        message("8bit", "cp1252").as_bytes(),
        message().as_bytes().replace(b"base64\n", b"base64 \n"),
        message("8bit", "cp1252").as_bytes().replace(b"cp1252", b"no-such-set"),
        message("8bit").as_bytes().decode().encode("utf-8-sig"),
        f"Subject: {SUBJECT}\nMessage-ID: <1@example.com>\n\n{BODY}",
    ],
    ids=range(11),
)
@pytest.mark.parametrize("name", ["a.eml", "a.txt", "1700000000.M1.host"])
def test_a_message_is_its_subject_and_its_decoded_body(texts, content, name):
    assert texts(content, name) == [TEXT]


def test_a_message_saved_as_utf_16(texts):
    assert texts(message("8bit").as_bytes(policy=SMTP).decode().encode("utf-16"), "a.EML") == [TEXT]


def test_a_pasted_letter_is_plain_text(texts):
    assert texts("From: Ann\nSubject: soup\n\nCold.", "a.txt") == ["From: Ann\nSubject: soup\n\nCold."]


def write_mailbox(path, n_messages):
    path.parent.mkdir(exist_ok=True)
    box = mailbox.mbox(path)
    for _ in range(n_messages):
        box.add(message("8bit"))
    box.close()
    return path


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_mailbox_has_a_row_for_each_message(read, tmp_path, line_end):
    content = write_mailbox(tmp_path / "in.mbox", 3).read_bytes().replace(b"\n", line_end)
    rows = read(content, "Inbox", labels="ignored", keep=("from",))
    assert [(row["text"], row["kept"]["from"]) for row in rows] == [(TEXT, "Ann <ann@example.com>")] * 3


@pytest.mark.parametrize("form", ["{}.mbox", "{}", "{}/all.mbox", "{}.mbox/mbox"])
def test_a_mailbox_for_each_label(read, tmp_path, form):
    write_mailbox(tmp_path / form.format("billing"), 2)
    write_mailbox(tmp_path / form.format("login"), 1)
    rows = read(tmp_path)
    assert [(row["text"], row["label"]) for row in rows] == [(TEXT, "billing")] * 2 + [(TEXT, "login")]
    assert rows[1]["id"] == form.format("billing") + "#2"
