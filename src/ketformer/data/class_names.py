"""What the labels of the named data sets stand for, in the order of their numbers."""

_ORGANS = (
    "bladder; left femur; right femur; heart; left kidney; right kidney; liver; left lung; right lung; pancreas; spleen"
)
_NAMES = {
    "fashion-mnist": "T-shirt/top; trouser; pullover; dress; coat; sandal; shirt; sneaker; bag; ankle boot",
    "cifar10": "airplane; automobile; bird; cat; deer; dog; frog; horse; ship; truck",
    "bloodmnist": "basophil; eosinophil; erythroblast; immature granulocyte; lymphocyte; monocyte; neutrophil; "
    "platelet",
    "breastmnist": "malignant; normal or benign",
    "chestmnist": "atelectasis; cardiomegaly; effusion; infiltration; mass; nodule; pneumonia; pneumothorax; "
    "consolidation; edema; emphysema; fibrosis; pleural thickening; hernia",
    "dermamnist": "actinic keratosis; basal cell carcinoma; benign keratosis; dermatofibroma; melanoma; "
    "melanocytic nevus; vascular lesion",
    "octmnist": "choroidal neovascularization; diabetic macular edema; drusen; normal",
    "pathmnist": "adipose; background; debris; lymphocytes; mucus; smooth muscle; normal colon mucosa; "
    "cancer-associated stroma; adenocarcinoma epithelium",
    "pneumoniamnist": "normal; pneumonia",
    "retinamnist": "grade 0; grade 1; grade 2; grade 3; grade 4",
    "tissuemnist": "collecting duct or connecting tubule; distal convoluted tubule; glomerular endothelium; "
    "interstitial endothelium; leukocytes; podocytes; proximal tubule; thick ascending limb",
    **dict.fromkeys(("digits", "mnist"), "0; 1; 2; 3; 4; 5; 6; 7; 8; 9"),
    **dict.fromkeys(("organamnist", "organcmnist", "organsmnist"), _ORGANS),
    **dict.fromkeys(("yelp", "imdb", "amazon"), "negative; positive"),
}

CLASS_NAMES = {name: dict(enumerate(names.split("; "))) for name, names in _NAMES.items()}
