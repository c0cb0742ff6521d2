"""A small made-up shop, as a user's own tables and in the layouts of the raw Alibaba and JD files."""

import numpy as np
import pandas as pd


def shop_tables(num_users=400, num_items=40, seed=0):
    """Users mostly pick items of their own taste, and the young have one taste more often."""
    rng = np.random.default_rng(seed)
    young = rng.random(num_users) < 0.5
    taste = (rng.random(num_users) < np.where(young, 0.75, 0.25)).astype(int)
    users = pd.DataFrame(
        {
            "user_id": [f"u{i}" for i in range(num_users)],
            "taste": np.array(["salty", "sweet"])[taste],
            "age": np.where(young, "young", "old"),
            "city": rng.choice(["Lyon", "Oslo", "Pune"], num_users),
        }
    )
    numbers = np.arange(num_items)
    items = pd.DataFrame({"item_id": numbers, "aisle": numbers % 8, "brand": numbers % 5})
    clickers = np.repeat(np.arange(num_users), 4)
    odd = np.where(rng.random(len(clickers)) < 0.8, taste[clickers], 1 - taste[clickers])
    interactions = pd.DataFrame(
        {
            "user_id": users.user_id.to_numpy()[clickers],
            "item_id": 2 * rng.integers(num_items // 2, size=len(clickers)) + odd,
        }
    )
    return {"users": users, "items": items, "interactions": interactions}


def write_shop(folder, tables):
    """The overrides that read these tables."""
    for role, table in tables.items():
        table.to_csv(folder / f"{role}.csv", index=False)
    paths = {f"data.{role}": str(folder / f"{role}.csv") for role in tables}
    return paths | {"data.label": "taste", "data.sensitive": "age"}


def as_flags(overrides):
    return [f"--config.{key}={value}" for key, value in overrides.items()]


def write_alibaba(folder, rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    users = pd.DataFrame(
        {
            "userid": np.arange(300),
            "cms_segid": 0,
            "cms_group_id": 5,
            "final_gender_code": rng.integers(1, 3, 300),
            "age_level": rng.integers(0, 7, 300),
            "pvalue_level": pd.array(rng.choice([1, 2, None], 300), "Int64"),
            "shopping_level": 3,
            "occupation": 0,
            "new_user_class_level ": pd.array(rng.choice([1, 2, 3, 4, None], 300), "Int64"),
        }
    )
    ads = pd.DataFrame(
        {
            "adgroup_id": np.arange(200),
            "cate_id": rng.integers(12, size=200),
            "campaign_id": rng.integers(50, size=200),
            "customer": 1,
            "brand": rng.choice(["7", "8", "NULL"], 200),
            "price": 17.5,
        }
    )
    clicked = (rng.random(rows) < 0.3).astype(int)
    log = pd.DataFrame(
        {
            "user": rng.integers(320, size=rows),
            "time_stamp": 1494137644,
            "adgroup_id": rng.integers(200, size=rows),
            "pid": "430548_1007",
            "nonclk": 1 - clicked,
            "clk": clicked,
        }
    )
    for name, table in {"user_profile": users, "ad_feature": ads, "raw_sample": log}.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return users, log


def write_jd(folder, seed=0):
    rng = np.random.default_rng(seed)
    ranges = rng.choice(["16~20", "31~35", "36~40", "71~"], 200)
    users = pd.DataFrame(
        {"user_id": np.arange(200), "gender": rng.integers(2, size=200), "age_range": ranges}
    )
    kinds = rng.integers(16, size=400)
    items = pd.DataFrame({"item_id": 100000002008 + np.arange(400), "cid1": kinds // 4, "cid2": kinds // 2})
    items = items.assign(cid3=kinds, cid1_name="厨具", cid2_name="餐具", cid3_name="用品", brand_code=57642.0)
    items = items.assign(price=None, item_name='保鲜膜 20cm, "PE"', seg_name="保鲜 pe")

    def log(rows, **more):
        ends = {"user_id": rng.integers(200, size=rows), "item_id": rng.choice(items.item_id, rows)}
        return pd.DataFrame({**ends, **more, "datetime": "2018-06-10 21:41:31", "dt": "2018-06-10"})

    tables = {"user": users, "item_info": items, "user_click": log(20_000), "user_order": log(900, count=1)}
    for name, table in tables.items():
        table.to_csv(folder / name, index=False)
    return tables
