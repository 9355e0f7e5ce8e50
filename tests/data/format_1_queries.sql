SELECT text, size, items FROM explanations ORDER BY size DESC LIMIT 10;

SELECT text, count(*) AS copies FROM explanation_members
WHERE explanation_id = (SELECT arg_max(explanation_id, size) FROM explanations)
GROUP BY text ORDER BY copies DESC LIMIT 10;

SELECT aspect, role, positive, negative FROM item_aspects
WHERE item_id = (SELECT arg_max(item_id, reviews) FROM items) AND role IS NOT NULL ORDER BY rank;

SELECT item_id, title, positive, negative FROM item_aspects JOIN items USING (item_id)
WHERE aspect = 'breakfast' ORDER BY wilson(positive, reviewers, -1.96) DESC LIMIT 10;

SELECT category, aspect, negative, positive FROM aspects
QUALIFY row_number() OVER (PARTITION BY category ORDER BY negative DESC) <= 5;

SELECT category, quarter, mentioning, praise_share, praise_low, praise_high FROM opinion_by_quarter
WHERE aspect = 'staff' ORDER BY category, quarter;

SELECT aspect, count(*) AS reviews, avg(rating) AS rating
FROM (SELECT DISTINCT review_id, aspect, rating FROM mentions WHERE polarity = 'negative')
GROUP BY aspect HAVING count(*) >= 20 ORDER BY rating LIMIT 10;

SELECT shown.user_id, shown.item_id, explanation, reviews.text AS review
FROM (FROM recommendations LIMIT 5) AS shown
JOIN sentences ON sentence_id = sentence_ids[1] JOIN reviews USING (review_id);

SELECT item_id, count(*) AS users, avg((source = 'personal')::INT) AS personal FROM recommendations
GROUP BY item_id ORDER BY users DESC LIMIT 10;

SELECT source, reason, count(*) AS rows, any_value(record) AS example FROM rejects GROUP BY ALL ORDER BY rows DESC;
