"""The layouts of review platforms and scrapers, with invented rows."""

import json
from datetime import date

import pytest

from tests.ingest.reading import as_json_lines
from whyrec.stages.ingest.reply_rows import REPLY
from whyrec.util.errors import UserError

TEXTS = [
    "The strap is soft and holds well.",
    "It broke after only two days of use.",
    "Good value for a spare one at home.",
    "Much too small for a grown adult.",
]
ITEMS = ["p1", "p1", "p2", "p2"]
USERS = ["u7", "u8", "u9", "u7"]
RATINGS = [5, 1, 4, 2]
DATES = [date(2024, 3, day) for day in (13, 14, 15, 16)]
SHOP_REPLIES = [f"Thank you for taking the time to write to us about order {n}, dear customer." for n in range(4)]
ROLE_VALUES = {
    "ITEM": ITEMS,
    "USER": USERS,
    "RATING": RATINGS,
    "TEXT": TEXTS,
    "TIME": [f"{day} 10:00:00" for day in DATES],
    "REPLY": SHOP_REPLIES,
    "LATER": ["2024-06-01 09:00:00"] * 4,
    "ROW": [1, 2, 3, 4],
    "NAME": ["Ann B.", "Bob C.", "Cy D.", "Ann B."],
    "PRODUCT": ["Strap", "Strap", "Belt", "Belt"],
    "URL": [f"https://shop.example/{item}" for item in ITEMS],
}
# Each column is `name=ROLE`, or `name=constant`.
LAYOUTS = {
    "woocommerce": "comment_ID=ROW,comment_post_ID=ITEM,comment_author=USER,comment_author_email=a@b.example,"
    "comment_date=LATER,comment_date_gmt=TIME,comment_content=TEXT,comment_karma=0,comment_approved=1,"
    "comment_type=review,comment_parent=0,meta:rating=RATING",
    "judge.me": "title=,body=TEXT,rating=RATING,review_date=TIME,source=web,curated=ok,reviewer_name=USER,"
    "reviewer_email=a@b.example,product_id=ITEM,product_handle=PRODUCT,reply=REPLY,reply_date=LATER,location=Oslo",
    "yotpo": "Review ID=ROW,Review Creation Date=TIME,Review Type=product_review,Review Status=Published,"
    "Review Score=RATING,Review Title=,Review Content=TEXT,Sentiment Score=0.93,Reviewer Display Name=USER,"
    "Reviewer Type=Verified Buyer,Product ID=ITEM,Product Title=PRODUCT,Comment Content=REPLY,Comment Date=LATER",
    "loox": "id=ROW,status=Active,rating=RATING,email=a@b.example,nickname=USER,review=TEXT,date=TIME,productId=ITEM,"
    "handle=PRODUCT,verified_purchase=true,reply=REPLY,replied_at=LATER",
    "stamped": "id=ROW,shop_id=77,product_handle=ITEM,rating=RATING,author=USER,body=TEXT,created_at=TIME,reply=REPLY",
    "okendo": "name=NAME,reviewerId=USER,body=TEXT,dateCreated=TIME,productId=ITEM,productName=PRODUCT,rating=RATING,"
    "isApproved=true,isIncentivized=false,reply=REPLY,replyDateCreated=LATER",
    "powerreviews": "Review ID=ROW,Merchant ID=55,Page ID=ITEM,Created Date=TIME,Review Rating=RATING,"
    "Review Headline=,Review Comments=TEXT,Reviewer Nickname=USER,Merchant Response=REPLY",
    "bazaarvoice": "Id=ROW,ProductId=ITEM,AuthorId=USER,UserNickname=NAME,Rating=RATING,RatingRange=5,ReviewText=TEXT,"
    "SubmissionTime=TIME,LastModeratedTime=LATER,ModerationStatus=APPROVED,IsRatingsOnly=false,TotalFeedbackCount=0",
    "trustpilot": "Review Id=ROW,Review Created (UTC)=TIME,Review Consumer User Id=USER,Review Username=NAME,"
    "Review Title=,Review Content=TEXT,Review Stars=RATING,Source Of Review=Organic,Company Response=REPLY,"
    "Company Reply Date (UTC)=LATER,Business Unit Id=ITEM",
    "google play": "Package Name=ITEM,App Version Code=12,Reviewer Language=en,Review Submit Date and Time=TIME,"
    "Review Last Update Date and Time=LATER,Star Rating=RATING,Review Title=,Review Text=TEXT,author=USER,"
    "Developer Reply Date and Time=LATER,Developer Reply Text=REPLY",
    "apify google maps": "title=PRODUCT,placeId=ITEM,totalScore=4.3,reviewsCount=120,reviewId=ROW,name=NAME,"
    "reviewerId=USER,text=TEXT,stars=RATING,publishAt=2 years ago,publishedAtDate=TIME,responseFromOwnerText=REPLY,"
    "responseFromOwnerDate=LATER,scrapedAt=LATER",
    "apify airbnb": "id=ROW,startUrl=ITEM,text=TEXT,rating=RATING,createdAt=TIME,reviewer.id=USER,reviewee.id=h1,"
    "response=REPLY",
    "apify tripadvisor": "id=ROW,url=URL,locationId=ITEM,publishedDate=TIME,travelDate=2024-02,rating=RATING,text=TEXT,"
    "user.userId=USER,ownerResponse.text=REPLY,ownerResponse.publishedDate=LATER,placeInfo.rating=4.5",
}


def build_records(layout):
    """Return four records with the columns of `layout`, which has the format of the values of `LAYOUT_FACTORIES`."""
    columns = {}
    for definition in layout.split(","):
        name, role = definition.split("=")
        columns[name] = ROLE_VALUES.get(role, [role] * 4)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def to_table(records):
    return [list(records[0]), *(list(record.values()) for record in records)]


@pytest.mark.parametrize("platform", LAYOUTS)
def test_platform_export_is_mapped_without_settings(read, platform):
    result = read(to_table(build_records(LAYOUTS[platform])))
    assert result["item_id", "user_id", "rating", "text"] == list(zip(ITEMS, USERS, RATINGS, TEXTS, strict=True))
    assert [time and time.date() for time in result["reviewed_at"]] == DATES


@pytest.mark.parametrize(
    "name", ["reply", "owner_response", "Seller Comment", "store_comment", "hostresponse", "admin_message", "Antwort"]
)
def test_reply_column_is_never_mapped_to_text(read, name):
    with pytest.raises(UserError, match="no column for: text"):
        read(to_table(build_records(f"sku=ITEM,rating=RATING,{name}=REPLY")))


@pytest.mark.parametrize(
    ("column", "review_value", "reply_value"),
    [
        ("comment_parent", 0, 2),
        ("parent_id", "", 2),
        ("parentId", -1, "c0ffee"),
        ("in_reply_to", "NULL", "r2"),
        ("is_reply", False, True),
        ("isMerchantReply", 0, 1),
        ("type", "product_review", "reply"),
        ("author_role", "Customer", "Merchant"),
        ("user_type", "buyer", "shop_owner"),
    ],
)
def test_reply_row_is_rejected_and_counted(read, column, review_value, reply_value):
    records = [record | {column: review_value} for record in build_records("sku=ITEM,user=USER,text=TEXT")]
    records.append({"sku": "p1", "user": "shop", "text": SHOP_REPLIES[0], column: reply_value})
    result = read(to_table(records))
    assert result["text"] == TEXTS
    assert result.counts[f"rows rejected: {REPLY}"] == 1
    assert len(read(to_table(records), columns={"reply": ""}).kept) == 5
    renamed = [["sku", "user", "text", "marker"], *to_table(records)[1:]]
    assert read(renamed, columns={"reply": "marker"})["text"] == TEXTS


@pytest.mark.parametrize(
    ("column", "column_values"),
    [
        ("parent_id", [90, 90, 91, 91]),
        ("parent_id", [90, 90, "", ""]),
        ("type", ["business", "family", "couple", "solo"]),
        ("type", ["product", "store", "product", "store"]),
        ("role", ["Owner", "Engineer", "Manager", "User"]),
        ("has_reply", [True, False, True, False]),
    ],
)
def test_product_or_reviewer_attribute_is_not_a_reply_marker(read, column, column_values):
    assert read([["sku", "text", column], *zip(ITEMS, TEXTS, column_values, strict=True)])["text"] == TEXTS


@pytest.mark.parametrize(("row_count", "other_count"), [(12, 1), (5, 4)])
def test_the_rating_column_with_more_values_is_chosen(read, row_count, other_count):
    records = [{"sku": f"p{n}", "text": TEXTS[0], "stars": 1 + n % 5} for n in range(row_count)]
    records += [{"sku": f"q{n}", "text": TEXTS[1], "rating": "4/5"} for n in range(other_count)]
    assert read(as_json_lines(records), "reviews.jsonl")["rating"][:row_count] == [1 + n % 5 for n in range(row_count)]


@pytest.mark.parametrize(("sparse_name", "role"), [("item_id", "ITEM"), ("text", "TEXT"), ("time", "TIME")])
def test_dense_column_is_preferred_to_sparse_column(read, sparse_name, role):
    records = build_records(f"product_code=ITEM,comment=TEXT,created_at=TIME,{sparse_name}=")
    records[0][sparse_name] = ROLE_VALUES[role][3]
    result = read(to_table(records))
    assert result["item_id", "text"] == list(zip(ITEMS, TEXTS, strict=True))
    assert [time.date() for time in result["reviewed_at"]] == DATES


def test_sparse_user_id_is_preferred_to_display_name(read):
    records = build_records("sku=ITEM,text=TEXT,user_id=,author=NAME")
    records[0]["user_id"] = "41"
    assert read(to_table(records))["user_id"] == ["41", None, None, None]


@pytest.mark.parametrize("repeat_count", [1, 8])
def test_fractional_ratings_are_on_a_scale_of_ten(read, repeat_count):
    ratings = {"inn": 8.7, "lodge": 9.0, "motel": 8.0}
    rows = [[hotel, f"{TEXTS[0]} {hotel} {n}", ratings[hotel]] for hotel in ratings for n in range(repeat_count)]
    result = read([["Hotel", "Review", "Rating"], *rows])
    assert result["rating"] == [row[2] for row in rows]
    assert result.summaries[0].rating_scales == ["1 to 10"]


def test_review_rating_is_preferred_to_item_average(read):
    rows = [["inn", f"{TEXTS[0]} {n}", 8.7, 1 + n % 5] for n in range(15)]
    assert read([["Hotel", "Review", "Rating", "Reviewer Score"], *rows])["rating"] == [row[3] for row in rows]


@pytest.mark.parametrize("ids", [[0, 1, 2, 3], [4, 3, 2, 1], ["a7", "c1", "b5", "f2"]])
@pytest.mark.parametrize("prefix", ["reviews.", ""])
def test_a_row_id_is_not_the_item(read, ids, prefix):
    header = ["id", "name", f"{prefix}text", f"{prefix}username"]
    assert read([header, *zip(ids, ITEMS, TEXTS, USERS, strict=True)])["item_id"] == ITEMS


@pytest.mark.parametrize(
    "document",
    [
        {"title": "Latest customer reviews", "items": build_records("text=TEXT,rating=RATING")},
        {"name": "Weekly export", "reviews": build_records("text=TEXT,rating=RATING")},
        {"feed": {"id": "page-1", "title": "Store", "entry": build_records("content=TEXT,im:rating=RATING")}},
        build_records("text=TEXT,title=Customer reviews,author=USER"),
        build_records("text=TEXT,host_id=ITEM,author=USER"),
    ],
)
def test_a_feed_or_a_host_is_not_the_item(read, document):
    with pytest.raises(UserError, match=r"no column for: item.*ingest\.item_id"):
        read(json.dumps(document), "reviews.json")


def test_a_nested_incentive_flag_is_mapped(read):
    records = [
        {
            "ProductId": "p",
            "ReviewText": text,
            "ContextDataValues": {"IncentivizedReview": {"Id": "IncentivizedReview", "Value": flag}},
        }
        for text, flag in zip(TEXTS, ["True", "False"], strict=False)
    ]
    assert read(json.dumps({"Results": records}), "reviews.json")["has_incentive"] == [True, False]


def test_a_full_name_is_one_user_unless_it_reviews_one_item_twice(read):
    rows = [["userName", "sku", "text"], ["Maria Lopez", "p1", TEXTS[0]], ["Maria Lopez", "p2", TEXTS[1]]]
    assert read(rows)["user_id"] == ["Maria Lopez"] * 2
    assert read([*rows, ["Maria Lopez", "p2", TEXTS[2]]])["user_id"] == [None] * 3
    assert read([rows[0], *(["Maria L.", *row[1:]] for row in rows[1:])])["user_id"] == [None] * 2
