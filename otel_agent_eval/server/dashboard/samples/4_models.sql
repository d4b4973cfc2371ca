-- Tokens and cost by model
SELECT model, count(*) AS calls, sum(input_tokens) AS input_tokens,
       sum(output_tokens) AS output_tokens, sum(cost_usd) AS cost_usd
FROM spans
WHERE span_type = 'generation'
GROUP BY model
