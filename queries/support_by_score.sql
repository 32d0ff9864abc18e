-- Does a higher score mean more support? Needs `validate`.
SELECT run, trained, floor(score * 10) / 10 AS score_from, count(*) AS calls, avg(supported::INTEGER) AS supported
FROM validation
WHERE score <= 1
GROUP BY ALL
ORDER BY run, trained, score_from DESC;
