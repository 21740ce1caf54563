// delivery.py writes constants.js, so that these numbers have one home, ls_backend/limits.py.

export const BOX_REACH: number;
export const NEIGHBOURS: number;
export const OLDEST_LABEL_STUDIO: string;
