import polars as pl
import pytest

from whyrec.nlp.replies import split_replies

CUSTOMER_TEXT = "The tap dripped all night."
REPLY = "Our bathrooms are checked daily."


def split_text(text):
    return split_replies(pl.Series([text])).select("customer_text", "reply").rows()


@pytest.mark.parametrize(
    "header",
    [
        "\nResponse from the owner: ",
        " Response from the owner: ",
        "Response from the owner: ",
        "\nResponse from the owner 3 weeks ago\n",
        " Response from the owner a year ago ",
        "\n\nRESPONSE FROM THE OWNER:\n",
        "\nresponse from owner: ",
        "\nManagement response: ",
        " Management Response (12 March 2024): ",
        "\nOwner's reply - 2024-03-12\n",
        "\nSeller response on 03/12/2024: ",
        "\nDeveloper Response, Mar 12, 2024\n",
        "\nThe developer responded on 12 Mar @ 4:10pm\n",
        "\nBrand response\n",
        "\nResponse from host: ",
        "\nResponse from Maria:\n",
        "\nReply from Dune Outdoor Ltd\nMar 12, 2024\n",
        "\nResponse from Kim L, General Manager at Dune Inn\nResponded Mar 12, 2024\n",
        "\nResponse from dune.com: ",
        "\nDune Customer Care replied on March 12, 2024: ",
        "\nDune's response: Thanks for writing. ",
        "\nSeller replied: ",
        "\nHotel response: ",
        "\nComment from the manufacturer: ",
        "\n--- Company response ---\n",
        " [Owner response] Thank you. ",
        " | Response from the owner: ",
        "\n**Response from the owner:** ",
        "<br><br><b>Response from the owner:</b> ",
        "<p><strong>Management response</strong></p><p>",
        '<div class="owner-reply">',
        "\nRéponse du propriétaire : ",
    ],
)
def test_a_reply_is_split_from_the_customer_text(header):
    [(customer_text, reply)] = split_text(CUSTOMER_TEXT + header + REPLY)
    assert customer_text == CUSTOMER_TEXT
    assert reply.endswith(REPLY)


@pytest.mark.parametrize(
    "text",
    [
        "I complained, and the response from the owner was rude.",
        "Response from the owner was rude. Avoid.",
        "Cold room. Response from management 2 days ago was useless.",
        "I asked twice. The response from the owner: Go elsewhere.",
        "I asked twice. Response from the seller: nothing at all for a week.",
        "I asked twice.\nResponse from the seller: None. Avoid them.",
        "Rooms: small\nManagement response: Poor\nBreakfast: cold",
        "[b]Developer Response:[/b] Yes (within a day).\nA fine puzzle game.",
        'I asked for a towel. The manager replied: "Buy one."',
        "They offered a voucher. My reply: Thanks for nothing.",
        "Great customer service response. The mixer works again.",
        "Frequency response: Flat and clear.",
        "Quick response from the host\nLovely flat.",
        "Quick response from Maria. Lovely flat.",
    ],
)
def test_a_customer_who_mentions_a_response_keeps_every_word(text):
    assert split_text(text) == []


@pytest.mark.parametrize(
    "reply",
    [
        "\nOwner: The taps are new.",
        " [Owner] The taps are new.",
        " Seller: Every tap is tested.",
        "\n**Owner:** We have replaced it.",
        "\nCustomer Care Team: The plumbing is excellent.",
        "\nGeneral Manager (Dune Inn): Bathrooms are checked daily.",
        "\nManagement: Our taps are new.",
        "\nHost: Sorry to hear that. The flat is quiet.",
        "\n\nDear guest, thank you for your feedback. Our spa is superb. The Management",
        "\nDear Mr. Lane,\nThank you for taking the time to write a review. The spa is superb.",
        "\nThank you for your review, we are sorry about the tap. Our suites are quiet.",
        "\nThank you for staying with us. The spa is superb.",
        " We are very sorry to hear about your night. The spa is superb.",
        "\n\nOur taps are new.\nThe Management",
        "\nOwner: The taps are new.\nOwner response: The sinks too.",
    ],
)
def test_a_reply_without_a_header_is_split_from_the_customer_text(reply):
    assert split_text(CUSTOMER_TEXT + reply) == [(CUSTOMER_TEXT, reply.strip())]


@pytest.mark.parametrize(
    "ending",
    [
        "\nStaff: friendly\nManagement: useless\nHost: lovely",
        "\nOwner: Very kind and helpful.",
        "\nOwner: The owner is a delight.",
        "\nOwner: We never met him.",
        "\nHost: Our host is a delight.",
        "\nHotel: The lobby is grand.",
        "\nHotel: Our room was tiny.",
        "\nSeller: The parcel was late.",
        "\nStaff: Thank you for everything!",
        " [Staff] The porters are quick.",
        "\nThank you for reading my review.",
        "\nThank you for taking the time to read this.",
        "\nThanks for your reviews, fellow travellers.",
        "\nDear management, please fix it.",
        " We were sorry to leave.",
        " One kind word came. Thank you for staying with us, said the porter.",
        " Thank you Oslo for your review, it was accurate.",
        " I expected a short note. We are sorry that you had a bad night.",
        ' All I got was "Thank you for your feedback."',
        " They wrote:\nDear guest, thank you for your feedback.\nNo refund came.",
    ],
)
def test_a_customer_heading_or_thanks_is_not_a_reply(ending):
    assert split_text(CUSTOMER_TEXT + ending) == []


def test_a_reply_follows_text_without_a_full_stop():
    assert split_text(f"très froid Response from the owner: {REPLY}") == [
        ("très froid", f"Response from the owner: {REPLY}")
    ]


def test_multibyte_characters_do_not_shift_the_split():
    customer_text = "Café très éloigné 😡😡 — never again."
    reply = "Owner response: Désolé 🙏 for that."
    assert split_text(f"{customer_text}\n{reply}\nEdit: no refund.") == [(f"{customer_text}\nEdit: no refund.", reply)]


def test_a_text_that_is_only_a_reply_has_no_customer_text():
    assert split_text(f"Owner response: {REPLY}") == [(None, f"Owner response: {REPLY}")]


def test_an_update_after_the_reply_belongs_to_the_customer():
    assert split_text(f"{CUSTOMER_TEXT}\nOwner response: {REPLY}\nUpdate: no refund came.") == [
        (f"{CUSTOMER_TEXT}\nUpdate: no refund came.", f"Owner response: {REPLY}")
    ]
