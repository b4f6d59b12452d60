select
    brand,
    label,
    count(*) as sales,
    sum(price) / sum(cost) as markup
from in_store
left join (select id, brand, explode(labels) as label from items) labelled
    on in_store.item = labelled.id
group by rollup (brand, label)
limit 10
