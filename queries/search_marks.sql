-- How often is each mark in the last generation of ChromaGenSVM's runs?
WITH last_generations AS (
    SELECT model, marks, count(*) OVER (PARTITION BY model) AS members
    FROM (FROM search_history WHERE NOT exact QUALIFY generation = max(generation) OVER (PARTITION BY model, restart))
)
SELECT model, mark, count(*) / any_value(members) AS frequency
FROM last_generations, unnest(string_split(marks, ',')) AS listed(mark)
GROUP BY model, mark
ORDER BY model, frequency DESC, mark;
